"""`sluice check`, and [[expect]]."""

import json

import pytest

FABRIC = 'topology.kind = "leaf-spine"\njob.f = { pattern = "flows", from = "4-5", size = "100KB" }\n'


def complaints(sluice, *settings, scenario=FABRIC):
    result = sluice.call("check", sluice.scenario(scenario), "--json", *(f"--set={each}" for each in settings))
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["safe"] else 1)
    return [check for check in report["variants"][0]["checks"] if check["verdict"] != "ok"]


@pytest.mark.parametrize(
    "setting, name, verdict, arithmetic, twin",
    [
        # 100 Gb/s x 2 us + 3 x (4174 + 24) + 84
        ("switch.headroom=37677B", "headroom", "unsafe", "= 37678 B", "switch.headroom=37678B"),
        ("switch.buffer=300KB", "buffer", "unsafe", "8 ports x 1 lossless", "switch.buffer=32MiB"),
        ("switch.buffer=4MB", "ecn-before-pfc", "warning", "marks begin at 400000 B", "switch.buffer=8MB"),
        ("switch.ecn.enabled=false", "ecn-before-pfc", "warning", "ECN is off", "switch.ecn.enabled=true"),
        ("nic={cnp_dscp=26,cnp_priority=3}", "cnp-queue", "warning", 'data of job "f"', "nic.cnp_dscp=56"),
        ("switch.dscp_map=[[26,1]]", "class", "unsafe", "priority 1, which is lossy", "switch.dscp_map=[[27,1]]"),
        ("switch={lossless=[3,4],dscp_map=[[26,4]]}", "class", "unsafe", "from priority 3", "switch.lossless=[3,4]"),
        ("topology.spines=2", "oversubscription", "warning", "= 2:1", "topology.spines=4"),
        ("switch.balance=spray", "reordering", "unsafe", "leaf0 spreads", "switch.balance=ecmp"),
        ("nic.paths=spray", "reordering", "unsafe", "its NIC", 'nic={paths="spray",transport="rc-ooo"}'),
        ("topology.loss=1e-6", "faults", "unsafe", "lose frames", "topology.loss=0"),
        ("topology={link_retry=true,loss=0.3}", "faults", "unsafe", "lose", "topology={link_retry=true,loss=0.01}"),
        ('nic={paths="spray",transport="irn"}', "reordering", "unsafe", "uses irn", "nic.paths=single"),
        ('partition=[{name="a",hosts="0-4"}]', "partition", "unsafe", "not in the", 'partition=[{name="a",hosts=9}]'),
        ('switch.watchdog={action="drop",detect="2ms"}', "watchdog", "unsafe", "2.684", "switch.watchdog.action=drop"),
    ],
)
def test_a_mistake_is_named_and_its_twin_passes(sluice, setting, name, verdict, arithmetic, twin):
    assert any(
        (each["check"], each["verdict"]) == (name, verdict) and arithmetic in each["text"]
        for each in complaints(sluice, setting)
    )
    assert complaints(sluice, twin) == []


def test_a_cycle_that_only_a_failure_would_close_is_found(sluice):
    # Leaf 0 has one spine. If leaf 1 loses that one, their frames bounce at the other leaves, both ways.
    cables = [(f"host{n}", f"l{n}") for n in range(4)] + [(f"l{n}", f"s{m}") for n in range(4) for m in range(2)]
    cables.remove(("l0", "s1"))
    links = ", ".join(f'{{ between = ["{one}", "{other}"] }}' for one, other in cables)
    scenario = '[topology]\nkind = "custom"\nhosts = 4\nswitches = ["l0", "l1", "l2", "l3", "s0", "s1"]\n'
    found, uplinks = sorted(complaints(sluice, scenario=f"{scenario}link = [{links}]"), key=lambda each: each["check"])
    assert (uplinks["check"], uplinks["switches"]) == ("uplinks", ["l0"])
    assert found["check"] == "deadlock" and "if the link l1>s0 fails" in found["text"]


@pytest.mark.parametrize(
    "name, scenario",
    [
        ("headroom", 'switch.headroom = "37677B"'),
        (
            "headroom",
            'switch.headroom = "40KB"\n'
            'event = [{ at = "1us", link = ["host1", "switch0"], rate = "100Mbps", duration = "340us" }]',
        ),
        (
            "watchdog",
            'topology = { kind = "leaf-spine", leaves = 12, hosts_per_leaf = 24, spines = 1 }\n'
            'switch = { buffer = "4MiB", watchdog = { action = "drop", detect = "400us" } }',
        ),
        (
            "watchdog",
            'job = [{ size = "1GB" }, { size = "1GB", priority = 4 }]\n'
            'switch = { lossless = [3, 4], strict = [4], watchdog.action = "drop" }',
        ),
    ],
    ids=["no-job", "speed-up", "fan-in", "starved"],
)
def test_less_obvious_ways_to_drop_are_unsafe(sluice, name, scenario):
    assert (name, "unsafe") in [(each["check"], each["verdict"]) for each in complaints(sluice, scenario=scenario)]


def test_only_strict_fails_on_a_warning(sluice):
    command = ["check", sluice.scenario(FABRIC), "--set=topology.spines=1"]
    assert "default: safe, with 1 warning\n" in sluice.call(*command).stdout
    assert [sluice.call(*command, *more).returncode for more in ([], ["--strict"], ["--set=x=1"])] == [0, 1, 2]


TWO_RATES = """topology.hosts = 2
job."a.b" = { pattern = "flows" }
variant = [{ name = "fast" }, { name = "slow", topology.host_rate = "50Gbps", run.limit = "5ms" }]
"""


@pytest.mark.parametrize(
    "expectation, holds",
    [
        ('figure = "totals.drops", equals = 0', [True, True]),
        ('figure = "job.a.b.goodput_gbps", at_least = 60', [True, False]),
        ('figure = "job.a.b.time_us", variant = "slow", per.variant = "fast", at_least = 1.99, at_most = 2', [True]),
        ('figure = "job.a.b.time_us", variant = "fast", per.figure = "job.a.b.ideal_us", equals = 1', [True]),
        ('figure = "status", variant = "fast", equals = "deadlock"', [False]),
        ('figure = "seed", variant = "fast", per.figure = "totals.drops", at_least = 1', [False]),
        ('figure = "finding.incast", variant = "fast", equals = 0', [True]),
        ('figure = "job.a.b.latency_us.p99", variant = "fast", at_most = 1e9', [False]),
    ],
)
def test_expectations_decide_the_exit_status(sluice, expectation, holds):
    result = sluice.call("run", sluice.scenario(f"{TWO_RATES}expect = [{{ {expectation} }}]"), "--json", "--out=o")
    judged = json.loads(result.stdout)["expectations"]
    assert [each["holds"] for each in judged] == holds
    assert result.returncode == (0 if all(holds) else 1)
    assert json.loads(sluice.call("run", "o/scenario.toml", "--json").stdout)["expectations"] == judged


def test_an_expected_failure_passes_and_other_variants_claims_are_skipped(sluice):
    claims = '{ variant = "slow", figure = "status", equals = "interrupted" }, { variant = "fast", figure = "seed", '
    scenario = sluice.scenario(f"{TWO_RATES}expect = [{claims}equals = 7 }}]")
    result = sluice.call("run", scenario, "--variant=slow", "--set=run.limit=10us")
    assert result.returncode == 0 and "expectations: 1 of 1 hold" in result.stdout


@pytest.mark.parametrize(
    "expectation, message",
    [
        ('figure = "totals.drop", equals = 0', 'did you mean "totals.drops"?'),
        ('figure = "job.a.b.fct_us", equals = 0', 'did you mean "job.a.b.fct_us.max"?'),
        ('figure = "seed", variant = "fats", equals = 0', 'did you mean "fast"?'),
        ('figure = "status"', "give either"),
        ('figure = "status", equals = "complete"', "a status is completed"),
        ('figure = "seed", at_least = 2, at_most = 1', "above at_most"),
    ],
)
def test_a_mistaken_expectation_is_refused_before_the_run(sluice, expectation, message):
    result = sluice.call("run", sluice.scenario(f"{TWO_RATES}expect = [{{ {expectation} }}]"))
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr and "s.toml:4" in result.stderr
