"""sluice.Environment."""

import re
import subprocess
import sys

import pytest

INCAST = {"topology.hosts": 5, "job.f": {"pattern": "flows", "size": "4MB"}}


def to_the_end(environment):
    steps = [environment.step()]
    while not (steps[-1][2] or steps[-1][3]):
        steps.append(environment.step())
    return steps


@pytest.mark.parametrize("interval", ["7.3us", "100us", "1s"])
@pytest.mark.parametrize("settings", [{}, {"nic.cc": "rccc", "nic.transport": "mrc"}])
def test_steps_change_no_result_and_add_up(package, interval, settings):
    whole = package.run(INCAST, {**settings, "seed": 5})
    environment = package.Environment(INCAST, settings, interval=interval)
    environment.reset(seed=5)
    steps = to_the_end(environment)
    assert steps[-1][2:] == (True, False, {"status": "completed", "reason": ""})
    assert all(environment.summary().tables[name] == whole.tables[name] for name in ("flows", "ports", "hosts"))
    seen = [step[0] for step in steps]
    assert sum(port.marks for each in seen for port in each.ports) == whole["runs"][0]["totals"]["ecn_marks"]
    starts = [0, *(each.time_us for each in seen)]
    assert sum(each.goodput_gbps * (each.time_us - start) for start, each in zip(starts, seen)) == pytest.approx(128e3)
    with pytest.raises(package.RunError, match="reset"):
        environment.step()


def test_it_reads_queues_and_rates(package):
    environment = package.Environment(INCAST, {"nic.cc": "none"}, interval="20us")
    environment.reset()
    first, second = (environment.step()[0] for _ in range(2))
    before, after = (next(port for port in each.ports if port.peer == "host0") for each in (first, second))
    # 300G more come than leave, and a frame of 4,154 B takes 4,178 on the wire.
    assert after.queued_bytes - before.queued_bytes == pytest.approx(750e3 * 4154 / 4178, abs=4 * 4154)
    assert after.sent_gbps == pytest.approx(100, rel=0.02)
    assert [(flow.source, flow.destination, flow.allowed_gbps) for flow in second.flows] == [
        (host, 0, 100) for host in range(1, 5)
    ]


def test_new_thresholds_and_controller_settings_act_from_that_step_on(package):
    environment = package.Environment(INCAST, {"switch.ecn.enabled": False, "job.f.size": "1GB", "run.limit": "1ms"})
    environment.reset()
    assert not any(port.marks for port in environment.step()[0].ports)
    marking = {"enabled": True, "kmin": "1KB", "kmax": "2KB"}
    observation = environment.step({"node.switch0.switch.ecn": marking, "cc.dcqcn.min_rate": "40Gbps"})[0]
    assert sum(port.marks for port in observation.ports) == pytest.approx(100 / 0.334, abs=2)
    assert {flow.allowed_gbps for flow in observation.flows} == {40}
    assert {flow.allowed_gbps for flow in environment.step({"cc.dcqcn.min_rate": "30Gbps"})[0].flows} == {30}
    assert to_the_end(environment)[-1][2:4] == (False, True)


def test_a_setting_that_a_flow_has_copied_follows_too(package):
    def queue_after(action):
        environment = package.Environment(INCAST, {"nic.cc": "swift", "job.f.size": "1GB"}, interval="2ms")
        environment.reset()
        environment.step()
        return max(port.queued_bytes for port in environment.step(action)[0].ports)

    # 45 us more at 100G.
    assert queue_after({"cc.swift.base_target": "52us"}) - queue_after({}) > 500e3


@pytest.mark.parametrize(
    "action, words",
    [
        ({"nic.mtu": 1024}, "only settings under switch"),
        ({"switch.buffer": "1MB"}, "cannot change while running"),
        ({"cc.dcqcn.flavour": "paper"}, "cannot change while running"),
        ({"cc.hpcc.target": 0.5}, "no job uses this controller"),
        ({"node.host1.switch.alpha": 1}, "host1 is not a switch"),
        ({"switch.ecn.kmin": "1GB"}, "kmin"),
    ],
)
def test_a_wrong_action_changes_nothing(package, action, words):
    environment = package.Environment(INCAST)
    environment.reset()
    with pytest.raises(package.InputError, match=words):
        environment.step({"switch.ecn.pmax": 1, "cc.dcqcn.g": 1, **action})
    to_the_end(environment)
    assert environment.summary().tables["flows"] == package.run(INCAST).tables["flows"]


def test_the_example_learns_thresholds_that_beat_the_default(package, sluice):
    printed = subprocess.check_output([sys.executable, sluice.root / "examples" / "tune_ecn.py"], text=True)
    default, learned = map(float, re.findall(r"reward of (\S+)", printed))
    assert learned > default + 10


def test_the_manuals_code_runs(package, sluice):
    manual = (sluice.root / "docs" / "python.md").read_text()
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", manual, re.M | re.S))
    assert subprocess.check_output([sys.executable, "-c", code], cwd=sluice.root)
