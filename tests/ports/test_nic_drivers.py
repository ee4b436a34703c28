"""`switch`, `gen` and `doctor` on test NICs, which misbehave as DPDK's drivers for real ones do."""

import re
import time

import pytest

from benches import PROFILES, cables, counters, drops_of, findings_of, write_of


def pair(nics, profile, *switch_options):
    """Two cables. The options are those of the switch's ends."""
    options = [*switch_options, {}, {}]
    return cables(*((nics(profile, n, 0, **options[n]), nics(profile, n, 1)) for n in range(2)))


def doctor(sluice, near, far):
    result = sluice.call("doctor", "--loop", near, far)
    return result.returncode, re.findall(r"^(ok|note) +net_null.*?: (.*)", result.stdout, re.M), result.stdout


@pytest.mark.parametrize("profile", PROFILES)
def test_an_all_reduce_of_several_rings_of_frames(sluice, launch, nics, profile):
    text = 'topology = { hosts = 2, host_rate = "2Gbps" }\n[[job]]\nsize = "16MiB"\nverify = true\n'
    scenario = sluice.scenario(text + pair(nics, profile))
    switch = launch("switch", scenario).wait_for("switching")
    run, switched = launch("gen", scenario).result(), switch.stop()
    assert (run["jobs"][0]["wrong"], run["totals"]["retransmits"], drops_of(switched)) == (0, 0, {})
    assert run["leaked_mbufs"] == switched["leaked_mbufs"] == 0
    assert switch.log.read_text().count("link is up at 10Gbps") == 2


@pytest.mark.parametrize("profile", PROFILES)
def test_doctor_finds_the_links_rate_and_the_swallowed_pauses(sluice, nics, profile):
    status, lines, _ = doctor(sluice, *(nics(profile, 0, end, mbps=1000) for end in (0, 1)))
    passed, swallowed = "RoCE and PFC frames leave and arrive", "PFC frames are lost, but tunnelled ones arrive"
    pauses = passed if profile == "ixgbe" else swallowed
    assert [text for _, text in lines[:2]] == [pauses] * 2 and status == (0 if profile == "ixgbe" else 1)
    verdict, text = lines[2]
    assert verdict == "ok" and 0.25 < float(re.search(r"receives (\S+) Gb/s of 4154 B", text)[1]) <= 1


def test_doctor_faults_a_rate_far_below_the_links_and_loss_when_paced(sluice, nics):
    status, lines, output = doctor(sluice, *(nics("ixgbe", 0, end, mbps=4_000_000) for end in (0, 1)))
    assert (status, lines[2][0]) == (1, "note") and "under a quarter of the link's rate" in output
    status, lines, output = doctor(sluice, nics("ixgbe", 1, 0, mbps=1000), nics("ixgbe", 1, 1, damage_every=100))
    assert (status, lines[2][0]) == (1, "note") and "nothing should be lost at that rate" in output


def test_doctor_finds_a_roce_engine_that_takes_the_frames(sluice, nics):
    status, lines, output = doctor(sluice, nics("mlx5", 0, 0), nics("mlx5", 0, 1, enable_roce=1))
    assert status == 1 and "RoCE frames of 4154 B do not" in lines[0][1] and "turn enable_roce off" in output


@pytest.mark.parametrize("profile", PROFILES)
def test_damage_and_discards_have_their_causes(sluice, launch, nics, profile):
    # Each of the 250 packets is sent until it arrives, and only once more, so few need a second try.
    text = write_of("1024000B", "1Gbps", 'nic = { transport = "rc-ooo", timeout = "500ms", reorder_window = "20ms" }')
    scenario = sluice.scenario(text + pair(nics, profile, {"damage_every": 100, "discard_every": 70}))
    switch = launch("switch", scenario).wait_for("switching")
    run, switched = launch("gen", scenario).result(), switch.stop()
    arrivals = 250 + run["totals"]["retransmits"]
    assert drops_of(switched) == {"damaged": arrivals // 100, "device": arrivals // 70}
    assert run["totals"]["drops"] is None and findings_of(run, "loss")[0].startswith("Frames were lost on the way.")


def test_frames_over_the_nics_mtu_have_their_cause(sluice, launch, nics):
    text = write_of("40960B", "1Gbps", 'nic = { timeout = "100ms", retry_limit = 0 }')
    scenario = sluice.scenario(text + pair(nics, "ice"))
    switch = launch("switch", scenario, "--set=nic.mtu=1024").wait_for("switching")
    launch("gen", scenario).result(status=1)
    assert drops_of(switch.stop()) == {"oversize": 10}


def test_the_rate_is_read_whenever_the_link_comes_up(sluice, launch, nics):
    flapping = {"up_after_ms": 700, "flap_at_ms": 1500, "flap_for_ms": 400, "mbps_after_flap": 100}
    scenario = sluice.scenario(write_of("40MB", "200Mbps", 'nic.timeout = "300ms"') + pair(nics, "i40e", {}, flapping))
    switch, generator = launch("switch", scenario), launch("gen", scenario)
    assert generator.result()["totals"]["bytes_delivered"] == 40_000_000
    assert "link_down" in drops_of(switch.stop())
    assert re.findall(r"host1's link (.*)", switch.log.read_text())[:4] == [
        "is up at 10Gbps",
        "is down",
        "is up at 100Mbps",
        "has 200Mbps in the scenario, but its cable carries only 100Mbps",
    ]


def test_pauses_are_refreshed_at_the_rate_of_a_cable_that_came_up_late(sluice, launch, nics, until):
    stuck = 'nic.cc = "none"\nswitch.buffer = "1MiB"\n[[event]]\nlink = ["host1", "switch0"]\nrate = "1Mbps"\n'
    scenario = sluice.scenario(write_of("100MB", "100Mbps", stuck) + pair(nics, "bnxt", {"up_after_ms": 900}))
    launch("switch", scenario, "--socket=control").wait_for("switching")
    launch("gen", scenario)
    # Every 1.7 ms at the cable's 10G. At the link's rate, these would take three minutes.
    until(lambda: counters(sluice, "tx_prio3_pause")[0] > 1000)
    assert counters(sluice, "drops_device") == [0, 0]


def test_mlx5s_kernel_interface_gets_its_mtu_and_flow_control_back(sluice, launch, network, nics):
    network.add_host()
    network.run(network.switch, "ip", "link", "set", "sw0", "mtu", "1400")
    scenario = sluice.scenario("topology.hosts = 2\n" + cables((nics("mlx5", 0, 0, iface="sw0"), None)))
    switch = launch("switch", scenario, within=network.switch).wait_for("switching")
    assert "mtu 4200" in network.run(network.switch, "ip", "link", "show", "sw0")
    switch.stop()  # the test NIC aborts if its flow control is still off
    assert "mtu 1400" in network.run(network.switch, "ip", "link", "show", "sw0")


def test_a_burst_that_breaks_off_is_logged_and_counted(sluice, launch, nics):
    ports = pair(nics, "memif", {}, {"fault_at": 200})
    scenario = sluice.scenario(write_of("4MB", "100Mbps", 'nic.timeout = "300ms"') + ports)
    switch = launch("switch", scenario).wait_for("switching")
    assert launch("gen", scenario).result()["totals"]["retransmits"] > 0
    time.sleep(0.2)
    run = switch.stop()
    assert "host1's peer went away in the middle of a burst" in switch.log.read_text()
    assert drops_of(run) == {"link_down": run["leaked_mbufs"]}
