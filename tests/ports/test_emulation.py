"""What emulated fabrics commonly get wrong: priorities on a virtual link, multipath, and holding a pause."""

import csv
import signal
import time

import pytest

from test_memif import scenario_with

TWO_CLASSES = """
nic.cc = "none"
switch = { lossless = [1, 2], buffer = "8MiB" }
[[job]]
name = "high"
pattern = "flows"
from = "1"
priority = 2
size = "1GB"
nic.mtu = 1024
[[job]]
name = "low"
pattern = "flows"
from = "2"
priority = 1
size = "1GB"
[[event]]
link = ["host0", "switch0"]
rate = "100Mbps"
"""

TWO_PATHS = """
topology.kind = "leaf-spine"
topology.leaves = 2
topology.spines = 2
topology.hosts_per_leaf = 2
nic.cc = "none"
[[job]]
name = "j"
pattern = "flows"
from = "0-1"
to = "2-3"
size = "4MB"
verify = true
"""


@pytest.mark.parametrize("scheduler, share", [("strict=[2,6]", 1), ("weights=[1,1,3,1,1,1,1,1]", 0.75)])
def test_two_saturating_classes_share_a_shaped_port_as_the_scheduler_says(sluice, launch, scheduler, share):
    scenario = scenario_with(sluice, 3, TWO_CLASSES.replace("{ lossless", "{ " + scheduler + ", lossless"))
    launch("switch", scenario, "--socket=control").wait_for("switching")
    launch("gen", scenario, "--set=nic.timeout=60s")

    def sent_after(least):
        for _ in range(600):
            to_host0 = sluice.call("ctl", "--socket=control", "counters").stdout.split("switch0 port")[1].split()
            high, low = (int(to_host0[to_host0.index(f"tx_prio{each}_bytes:") + 1]) for each in (2, 1))
            if high + low > least:
                return high, low
            time.sleep(0.05)
        pytest.fail("too little was sent")

    before = sent_after(2_000_000)
    high, low = (after - first for after, first in zip(sent_after(sum(before) + 10_000_000), before))
    assert high / (high + low) == pytest.approx(share, abs=0.01)


def test_a_collision_on_one_uplink_and_its_cures(sluice, launch):
    def first_uplinks_share(folder):
        with open(sluice.folder / folder / "ports.csv") as table:
            sent = [int(row["bytes_sent"]) for row in csv.DictReader(table) if row["node"] == "leaf0"][2:]
        return sent[0] / sum(sent)

    def on_ports(*settings):
        options = [f"--set={setting}" for setting in (f"seed={seed}", *settings)]
        switch = launch("switch", scenario, "--out=bench", *options).wait_for("switching")
        run = launch("gen", scenario, *options).result()
        switch.stop()
        assert run["jobs"][0]["wrong"] == 0
        return first_uplinks_share("bench"), run["totals"]["naks"]

    def collides(candidate):
        sluice.runs(scenario, "--out=model", seed=candidate)
        return first_uplinks_share("model") > 0.99

    scenario = scenario_with(sluice, 4, TWO_PATHS)
    seed = next(filter(collides, range(1, 50)))
    assert on_ports() == (pytest.approx(1, abs=0.01), 0)
    share, naks = on_ports("job.j.from=" + ",".join("01" * 8), "job.j.to=" + ",".join("23" * 8), "job.j.size=500KB")
    assert 0.1 < share < 0.9 and naks == 0
    assert on_ports("switch.balance=spray-random", "nic.transport=rc-ooo") == (pytest.approx(0.5, abs=0.05), 0)
    assert on_ports("switch.balance=spray-random", "job.j.size=400KB")[1] > 0


def test_a_pause_that_lapses_in_a_stall_is_reported_with_its_gap(sluice, launch):
    job = 'nic = { cc = "none", timeout = "60s" }\nswitch.buffer = "1MiB"\n[[job]]\npattern = "flows"\nsize = "100GB"\n'
    scenario = scenario_with(sluice, 2, job)
    switch = launch("switch", scenario).wait_for("switching")
    receiver, _ = (launch("gen", scenario, "--hosts", host) for host in (0, 1))
    switch.wait_for("link is up", 2)
    time.sleep(1)
    receiver.child.send_signal(signal.SIGSTOP)  # so the switch holds its pause from here on
    time.sleep(1)
    switch.child.send_signal(signal.SIGSTOP)
    time.sleep(0.5)
    switch.child.send_signal(signal.SIGCONT)
    time.sleep(1)
    run = switch.stop()
    assert run["totals"]["longest_pause_refresh_gap_us"] > 490_000 and run["totals"]["drops"] == 0
    assert "pause-lapse" in [finding["kind"] for finding in run["findings"]]
