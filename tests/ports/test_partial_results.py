"""A process on real ports sees part of a fabric, on the wall clock. Its results say only what it knows."""

import re
import signal
import time

import pytest

from benches import counters, drops_of, findings_of, memif_cables, write_of

NO_DROPS = '[[expect]]\nfigure = "totals.drops"\nequals = 0\n'


def test_what_a_process_cannot_see_is_null(sluice, launch):
    scenario = sluice.scenario(write_of("1MB", "1Gbps", NO_DROPS) + memif_cables())
    switch = launch("switch", scenario).wait_for("switching")
    # The generator cannot tell that there were no drops. A signal is how the switch is meant to end.
    sent, switched = launch("gen", scenario).result(status=1)["totals"], switch.stop(status=0)["totals"]
    for name in ("drops", "ecn_marks", "pauses", "pause_frames", "trims", "storms"):
        assert (sent[name], switched[name]) == (None, 0)
    for name in ("retransmits", "cnps", "timeouts", "naks"):
        assert (sent[name], switched[name]) == (0, None)
    assert (sent["bytes_delivered"], switched["bytes_delivered"]) == (1_000_000, None)
    assert [each["drops_by_cause"]["queue_limit"] for each in (sent, switched)] == [None, 0]
    assert [each["drops_by_cause"]["bad_icrc"] for each in (sent, switched)] == [0, None]


@pytest.mark.parametrize("rate, delay", [("200Mbps", "50ms"), ("2Mbps", "1us")])
def test_the_ideal_time_is_a_bound_on_real_cables(sluice, launch, rate, delay):
    # After a stall, a frame may be dated as much as catch_up before it came.
    scenario = sluice.scenario(write_of("4KB", rate, 'live.catch_up = "20us"') + memif_cables())
    launch("switch", scenario, f"--set=topology.delay={delay}").wait_for("switching")
    generator = launch("gen", scenario, f"--set=topology.delay={delay}")
    (job,) = generator.result()["jobs"]
    # Two links, for the packet and for its ACK.
    assert job["ideal_us"] == pytest.approx(2 * (4102 + 86) * 8 / int(rate[:-4]), rel=0.002)
    assert job["share_of_ideal"] <= 1
    assert ("ideal times leave its delay out" in generator.log.read_text()) == (delay == "50ms")


def test_skipped_time_is_a_cause_of_its_own(sluice, launch, until):
    scenario = sluice.scenario(write_of("25MB", "100Mbps", 'nic.cc = "none"\nlive.catch_up = "200ms"') + memif_cables())
    launch("switch", scenario, "--socket=control").wait_for("switching")
    generator = launch("gen", scenario, "--set=nic.timeout=10s")
    until(lambda: counters(sluice, "tx_prio3_bytes")[1] > 100_000)
    generator.child.send_signal(signal.SIGSTOP)
    time.sleep(1.2)
    generator.child.send_signal(signal.SIGCONT)
    gap = generator.result()["jobs"][0]["gap_us"]
    assert gap["skipped"] > 950_000 and gap["rate_limited"] < 10_000


@pytest.mark.parametrize("transport", ["rc", "rc-ooo", "mrc"])
def test_the_automatic_timeout_is_near_a_nics_and_is_shown(sluice, launch, transport):
    last = '[[fault]]\nlink = ["host0", "switch0"]\npacket = 10\n'
    scenario = sluice.scenario(write_of("40960B", "100Mbps", f'nic.transport = "{transport}"\n{last}') + memif_cables())
    switch = launch("switch", scenario).wait_for("switching")
    generator = launch("gen", scenario)
    run = generator.result()
    assert (drops_of(switch.stop()), run["totals"]["timeouts"] <= 1) == ({"scripted": 1}, True)
    assert run["jobs"][0]["time_us"] < 2 * 4.096 * 2**18 and findings_of(run, "loss")
    assert re.search(r"the retransmission timeout is at most (1.074 s|\S+ ms)", generator.log.read_text())


@pytest.mark.parametrize(
    "fault", ['link = ["host0", "switch0"]\npacket = 11', 'link = ["host1", "switch0"]\npacket = 2\ncontrol = true']
)
def test_a_fault_does_not_count_probes(sluice, launch, fault):
    # Ten packets and one ACK, so there is nothing to hit.
    scenario = sluice.scenario(write_of("40960B", "100Mbps", f"[[fault]]\n{fault}\n") + memif_cables())
    assert sluice.runs(scenario)[0]["totals"]["drops"] == 0
    switch = launch("switch", scenario).wait_for("switching")
    launch("gen", scenario).result()
    assert drops_of(switch.stop()) == {}


def test_probes_become_rare_while_a_peer_is_missing(sluice, launch):
    scenario = sluice.scenario(write_of("40960B", "100Mbps") + memif_cables())
    switch = launch("switch", scenario).wait_for("switching")
    sender = launch("gen", scenario, "--hosts=0").wait_for("link is up")
    time.sleep(1)
    launch("gen", scenario, "--hosts=1").result()
    run = sender.result()
    switch.stop()
    # One probe each 32 ms. One each 0.5 ms would be 2,000 a second.
    assert run["totals"]["packet_hops"] < 50 + run["duration_us"] / 32_000 * 2


def test_a_finished_generator_stays_for_a_peer_that_lost_its_last_ack(sluice, launch):
    last_ack = '[[fault]]\nlink = ["host1", "switch0"]\npacket = 1\ncontrol = true\n'
    scenario = sluice.scenario(write_of("4096B", "100Mbps", last_ack) + memif_cables())
    switch = launch("switch", scenario).wait_for("switching")
    sender, receiver = (launch("gen", scenario, "--hosts", host) for host in range(2))
    assert (sender.result()["totals"]["timeouts"], receiver.result()["status"]) == (1, "completed")
    assert drops_of(switch.stop()) == {"scripted": 1}


def test_a_signal_while_it_only_waits_for_resends_leaves_the_run_completed(sluice, launch, until):
    scenario = sluice.scenario(write_of("4KB", "100Mbps", 'nic.timeout = "30s"') + memif_cables())
    launch("switch", scenario, "--socket=control").wait_for("switching")
    sender, receiver = (launch("gen", scenario, f"--hosts={host}") for host in (0, 1))
    until(lambda: counters(sluice, "tx_prio3_bytes")[1] > 4000)
    time.sleep(1)
    assert [each.stop()["status"] for each in (sender, receiver)] == ["completed", "completed"]


def test_a_job_starts_beside_one_that_keeps_its_port_full(sluice, launch, until):
    late = 'nic.cc = "none"\njob.late = { pattern = "flows", from = 0, to = 2, size = "4KB" }'
    scenario = sluice.scenario(write_of("1GB", "100Mbps", late).replace("hosts = 2", "hosts = 3") + memif_cables(3))
    launch("switch", scenario, "--socket=control").wait_for("switching")
    launch("gen", scenario, "--hosts=0-1")
    until(lambda: counters(sluice, "tx_prio3_bytes")[1] > 100_000)
    launch("gen", scenario, "--hosts=2")
    until(lambda: counters(sluice, "tx_prio3_bytes")[2] > 4000)
