"""A neighbour that obeys pauses loses nothing, however fast its cable is. One that does not is named."""

import re
import signal
import subprocess
import time
from functools import partial

import pytest

from benches import PROFILES, cables, counters, drops_of, findings_of, memif_cables, send_raw, veth_cables, write_of

# 15,000 frames, which is over twice what a port's ring and slack hold. They take 2 s at the link's rate.
OUTRUN = write_of("3.84MB", "20Mbps", 'nic = { mtu = 256, cc = "none" }')


@pytest.fixture
def launch(launch):
    return partial(launch, apart=True)


def assert_lossless(switch, generator, is_paused=True):
    sent, switched = generator.result(), switch.stop()
    assert drops_of(switched) == drops_of(sent) == {}, [run["findings"] for run in (switched, sent)]
    assert (sent["totals"]["bytes_delivered"], sent["totals"]["out_of_order"]) == (3_840_000, 0)
    assert switched["leaked_mbufs"] == sent["leaked_mbufs"] == 0
    assert findings_of(switched, "pause-ignored") == []
    assert switched["totals"]["pauses"] > 0 or not is_paused
    assert any(text.startswith("host0 sent faster") for text in findings_of(switched, "fast-sender")) or not is_paused


@pytest.mark.parametrize("faster", [2, 10, 100])
def test_a_fast_sender_on_veth(sluice, launch, network, faster):
    ends, ports = veth_cables(network)
    scenario = sluice.scenario(OUTRUN + ports)
    switch = launch("switch", scenario, within=network.switch).wait_for("link is up", 2)
    assert_lossless(switch, launch("gen", scenario, f"--set=topology.host_rate={20 * faster}Mbps", within=ends))


@pytest.mark.parametrize("faster", [2, 100])
def test_a_fast_sender_on_memif(sluice, launch, faster):
    scenario = sluice.scenario(OUTRUN + memif_cables())
    switch = launch("switch", scenario).wait_for("switching")
    assert_lossless(switch, launch("gen", scenario, f"--set=topology.host_rate={20 * faster}Mbps"), is_paused=False)


def test_a_fast_sender_on_vhost_user(sluice, launch, runtime):
    ends = ((f"net_vhost{n},iface={runtime}/vhost{n}", f"net_virtio_user{n},path={runtime}/vhost{n}") for n in range(2))
    scenario = sluice.scenario(OUTRUN + cables(*ends))
    switch = launch("switch", scenario).wait_for("switching")
    assert_lossless(switch, launch("gen", scenario, "--set=topology.host_rate=2Gbps"), is_paused=False)


@pytest.mark.parametrize("profile, faster", [(each, 100) for each in PROFILES] + [("ixgbe", 2), ("mlx5", 10)])
def test_a_fast_sender_on_a_nic(sluice, launch, nics, profile, faster):
    # At 2 Gb/s, a stall of the switch would fill its ring in 5 ms, whatever Sluice did.
    nic = partial(nics, profile, mbps=20 * faster)
    ports = cables(*((nic(n, 0), nic(n, 1, waits_out_stalls=1)) for n in range(2)))
    # ixgbe passes PFC frames, and the others need the tunnel.
    pause = "pfc" if profile == "ixgbe" else "auto"
    scenario = sluice.scenario(OUTRUN + ports.replace("host =", f'pause = "{pause}"\nhost ='))
    switch = launch("switch", scenario).wait_for("switching")
    assert_lossless(switch, launch("gen", scenario, f"--set=topology.host_rate={20 * faster}Mbps"))


def test_a_fast_sender_is_resumed_only_when_there_is_room(sluice, launch, network):
    ends, ports = veth_cables(network)
    slow_exit = 'switch = { buffer = "1MiB", ecn.enabled = false }\n'
    slow_exit += '[[event]]\nlink = ["host1", "switch0"]\nrate = "20Mbps"\n'
    scenario = sluice.scenario(OUTRUN.replace("20Mbps", "80Mbps") + slow_exit + ports)
    switch = launch("switch", scenario, within=network.switch).wait_for("link is up", 2)
    assert_lossless(switch, launch("gen", scenario, "--set=topology.host_rate=400Mbps", within=ends))


def test_a_stalled_generator_does_not_run_its_pause_out_as_it_catches_up(sluice, launch, network):
    ends, ports = veth_cables(network)
    scenario = sluice.scenario(OUTRUN + ports)
    switch = launch("switch", scenario, within=network.switch).wait_for("link is up", 2)
    generator = launch("gen", scenario, "--set=topology.host_rate=2Gbps", "--set=live.catch_up=1s", within=ends)
    generator.wait_for("the jobs start")
    for _ in range(10):
        time.sleep(0.03)
        generator.child.send_signal(signal.SIGSTOP)
        time.sleep(0.1)
        generator.child.send_signal(signal.SIGCONT)
    assert_lossless(switch, generator)


def test_frames_too_small_for_the_mbufs_to_fill_the_buffer_are_paused(sluice, launch, network):
    ends, ports = veth_cables(network)
    text = write_of("3.84MB", "400Mbps", 'nic.cc = "none"\nswitch.alpha = 8')
    scenario = sluice.scenario(text + '[[event]]\nlink = ["host1", "switch0"]\nrate = "40Mbps"\n' + ports)
    switch = launch("switch", scenario, within=network.switch).wait_for("link is up", 2)
    assert_lossless(switch, launch("gen", scenario, "--set=nic.mtu=64", within=ends))


@pytest.mark.parametrize("frames", [1500, 9000])
def test_a_neighbour_that_ignores_pauses_is_named(sluice, launch, network, until, frames):
    ends, ports = veth_cables(network)
    slow_exit = 'switch.buffer = "2MB"\n[[event]]\nlink = ["host1", "switch0"]\nrate = "40Mbps"\n'
    scenario = sluice.scenario(write_of("1MB", "200Mbps", slow_exit) + ports)
    switch = launch("switch", scenario, "--socket=control", within=network.switch).wait_for("link is up", 2)
    send_raw(network, ends, frames, gap=170e-6, interface="host0")
    assert counters(sluice, "rx_packets_after_pause")[0] > 0 and counters(sluice, "rx_packets_after_pause")[1] == 0
    until(lambda: frames < 2000 or counters(sluice, "drops_device")[0] > 0)
    run = switch.stop()
    (text,) = findings_of(run, "pause-ignored")
    assert text.startswith("host0 ignores pauses")
    # A fifth of them leave meanwhile, and the port holds 2,048 and its ring 4,096.
    assert ["sent on when it was paused" in each for each in findings_of(run, "loss")] == [True] * (frames > 7680)


@pytest.mark.parametrize("cores", [1, 2])
def test_a_flood_that_keeps_the_ring_full_is_named_and_every_frame_is_accounted_for(sluice, launch, network, cores):
    ends, ports = veth_cables(network)
    scenario = sluice.scenario(write_of("1MB", "20Mbps", 'switch.buffer = "1MiB"') + ports)
    switch = launch("switch", scenario, f"--cores={cores}", within=network.switch, apart=cores == 1)
    switch.wait_for("link is up", 2)
    send_raw(network, ends, 60_000, gap=20e-6, size=1000, interface="host0")
    run = switch.stop()
    (text,) = findings_of(run, "pause-ignored")
    assert text.startswith("host0 ignores pauses")
    delivered = int(network.run(ends, "cat", "/sys/class/net/host1/statistics/rx_packets"))
    assert run["frames_left"] > 2048 and delivered + run["totals"]["drops"] + run["frames_left"] == 60_000


def test_every_frame_is_accounted_for_when_small_ones_have_taken_all_mbufs(sluice, launch, network):
    ends, ports = veth_cables(network)
    slow_exit = 'switch.buffer = "32MiB"\n[[event]]\nlink = ["host1", "switch0"]\nrate = "1Mbps"\n'
    scenario = sluice.scenario(write_of("1MB", "1Gbps", slow_exit) + ports)
    switch = launch("switch", scenario, "--socket=control", within=network.switch, apart=True)
    switch.wait_for("link is up", 2)
    # The buffer has room for all of them, and the pool for about 30,000.
    send_raw(network, ends, 60_000, gap=10e-6, size=100, interface="host0")
    assert counters(sluice, "slack_pauses")[0] > 0
    run = switch.stop()
    delivered = int(network.run(ends, "cat", "/sys/class/net/host1/statistics/rx_packets"))
    assert list(drops_of(run)) == ["device"] and run["leaked_mbufs"] == 0
    assert delivered + run["totals"]["drops"] + run["frames_left"] == 60_000


def test_a_replay_that_a_ring_holds_back_is_named_for_ignoring_pauses(sluice, launch, until):
    ports = memif_cables()
    made = sluice.scenario(write_of("12.8MB", "100Gbps", 'nic = { mtu = 256, cc = "none" }'))
    sluice.runs(made, "--capture", "host0", "--out", "made")
    slow_exit = 'switch.buffer = "1MiB"\n[[event]]\nlink = ["host1", "switch0"]\nrate = "4Mbps"\n'
    scenario = sluice.scenario(write_of("1MB", "1Gbps", slow_exit) + ports)
    switch = launch("switch", scenario, "--socket=control").wait_for("switching")
    device = re.findall(r'host_device = "(.*)"', ports)[0]
    command = [sluice.binary, "pcap", "replay", "made/capture.pcapng", "--interface=host0>switch0", f"--port={device}"]
    with subprocess.Popen(["timeout", "60", *command], cwd=sluice.folder) as replay:
        try:
            until(lambda: counters(sluice, "rx_packets_after_pause")[0] > 0)
        finally:
            replay.terminate()
    (text,) = findings_of(switch.stop(), "pause-ignored")
    assert text.startswith("host0 ignores pauses")


def test_what_a_deep_ring_took_during_a_stall_is_neither_lost_nor_blamed(sluice, launch, network):
    ends, ports = veth_cables(network)
    deep = ports.replace("iface=sw0", "iface=sw0,framecnt=16384")
    scenario = sluice.scenario(write_of("1MB", "20Mbps") + deep)
    switch = launch("switch", scenario, within=network.switch).wait_for("link is up", 2)
    switch.child.send_signal(signal.SIGSTOP)
    send_raw(network, ends, 15_000, size=1000, interface="host0")
    switch.child.send_signal(signal.SIGCONT)
    time.sleep(0.5)
    run = switch.stop()
    delivered = int(network.run(ends, "cat", "/sys/class/net/host1/statistics/rx_packets"))
    assert (drops_of(run), findings_of(run, "pause-ignored"), delivered + run["frames_left"]) == ({}, [], 15_000)
