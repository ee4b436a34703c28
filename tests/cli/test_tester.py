"""`sluice test` on the virtual clock. The right figures follow from the settings, by the manual's formulas."""

import json
import random
import xml.etree.ElementTree as xml

import pytest

SOUND = """
topology.hosts = 4
test = { frame_sizes = [128, 1518], longest_wait = "200ms" }
[switch]
buffer = "4MB"
alpha = 0.5
ecn = { kmin = "50KB", kmax = "200KB", pmax = 0.5 }
watchdog = { action = "drop", detect = "10ms", restore = "20ms" }
"""
FULL_FRAME = 4174
PFC = ["pause-lossless", "pause-threshold", "headroom"]
WATCHDOG = ["watchdog", "watchdog-restore", "watchdog-isolation"]


def run_suite(sluice, suite, *settings, scenario=SOUND, status=0, options=()):
    """The tests by name, and the whole document."""
    sets = [f"--set={each}" for each in settings]
    result = sluice.call("test", suite, sluice.scenario(scenario), "--json", *sets, *options)
    assert result.returncode == status, result.stderr + result.stdout
    document = json.loads(result.stdout)
    return {test["name"]: test for test in document["tests"]}, document


def failures(tests):
    return {name: test["text"] for name, test in tests.items() if test["verdict"] == "fail"}


def headroom(gbps, latency_us=0):
    return gbps * 125 * (2 + latency_us) + 3 * (FULL_FRAME + 24) + 84


def test_a_sound_switch_passes_all_and_is_written_out_in_every_form(sluice):
    tests, document = run_suite(sluice, "all", options=["--junit=j.xml", "--out=out"])
    assert {test["verdict"] for test in tests.values()} == {"pass", "measured"}
    assert (document["format"], document["clock"], document["error"]) == (1, "virtual", None)
    assert tests["throughput-128"]["figures"]["frames_per_s"] == pytest.approx(100e9 / 8 / 148, rel=1e-4)
    assert tests["latency-1518"]["figures"]["idle_us"] == pytest.approx(2 + 2 * 1538 * 8 / 100e3)
    assert 10e3 <= tests["watchdog"]["figures"]["detect_us"] * 1.04 <= 10e3 * 1.3
    assert 20e3 <= tests["watchdog-restore"]["figures"]["restore_us"] <= 20e3 * 1.2
    suite = xml.parse(sluice.folder / "j.xml").getroot()[0]
    assert [case.get("name") for case in suite] == list(tests) and suite.get("failures") == "0"
    assert json.loads((sluice.folder / "out" / "tests.json").read_text()) == document
    assert sluice.call("check", "out/model.toml").returncode == 0


@pytest.mark.parametrize("seed", range(6))
def test_it_finds_settings_that_it_is_not_told(sluice, seed):
    draw = random.Random(seed)
    gbps, ports = draw.choice([10, 25, 100, 400]), draw.choice([2, 3, 8])
    size, alpha = draw.randrange(3, 20) * 1_000_000, draw.choice([0.125, 0.5, 1, 4])
    latency_us, kmin = draw.choice([0, 0.8]), draw.randrange(20, 80) * 1000
    kmax, pmax, at = kmin * draw.choice([2, 3]), draw.choice([0.1, 0.5, 1]), draw.choice(["enqueue", "dequeue"])
    settings = [
        f"topology.host_rate={gbps}Gbps", f"topology.hosts={ports}", f"switch.buffer={size}B", f"switch.alpha={alpha}",
        f"switch.latency={latency_us}us", f"switch.ecn.kmin={kmin}B", f"switch.ecn.kmax={kmax}B",
        f"switch.ecn.pmax={pmax}", f"switch.ecn.at={at}", "test.frame_sizes=1518",
    ]
    tests, document = run_suite(sluice, "all", *settings)
    figures = {name: test["figures"] for name, test in tests.items()}
    pool = size - ports * (headroom(gbps, latency_us) + 4096)
    assert figures["throughput-1518"]["rate_gbps"] == pytest.approx(gbps, rel=0.01)
    assert figures["lossless-buffer"]["buffer_bytes"] == pytest.approx(size, rel=0.01)
    assert figures["lossless-buffer"]["alpha_ratio"] == pytest.approx(alpha, rel=0.01)
    threshold = 4096 + pool * alpha / (1 + alpha)
    assert figures["pause-threshold"]["pause_threshold_bytes"] == pytest.approx(threshold, rel=0.01)
    assert figures["headroom"]["headroom_bytes"] == pytest.approx(headroom(gbps, latency_us), abs=128)
    assert figures["switch-latency"]["switch_us"] == pytest.approx(latency_us, abs=0.001)
    assert ports == 2 or figures["lossy-buffer"]["queue_bytes"] == pytest.approx(pool / 2, rel=0.01)
    curve = figures["marking-curve"]
    assert (curve["kmin_bytes"], curve["kmax_bytes"], curve["pmax"]) == pytest.approx((kmin, kmax, pmax), rel=0.05)
    assert document["settings"]["switch.ecn.at"] == at


def test_a_slow_port_sets_the_throughput_the_loss_and_the_longest_burst(sluice):
    slow = SOUND + '[[event]]\nlink = ["host2", "switch0"]\nrate = "40Gbps"\n'
    tests, _ = run_suite(sluice, "all", "switch.flow_control=none", scenario=slow, status=1)
    assert tests["throughput-1518"]["figures"]["rate_gbps"] == pytest.approx(40, rel=0.01)
    assert tests["frame-loss"]["figures"]["loss_share"] == pytest.approx(0.6, rel=0.01)
    assert tests["burst-1518"]["figures"]["burst_bytes"] == pytest.approx(2e6 / 0.6, rel=0.01)
    assert tests["lossy-buffer"]["figures"]["shared_bytes"] == pytest.approx(4e6, rel=0.01)


@pytest.mark.parametrize(
    "suite, settings, failed, reason",
    [
        ("pfc", ["switch.flow_control=none"], PFC, "has no PFC"),
        ("pfc", ["switch.headroom=20KB"], ["headroom"], "can arrive after a pause"),
        ("pfc", ["switch.headroom=40KB", "switch.latency=2us"], ["headroom"], "a sender that obeys lost"),
        ("pfc", ["switch.lossless=[4]"], PFC, "only for priority 4"),
        ("pfc", ["switch.lossless=[4]", "switch.dscp_map=[[26, 4]]"], PFC, "for priority 4, and obeys only pauses"),
        ("pfc", ["switch.lossless=[0, 3]"], ["pause-lossy"], "stops priority 0"),
        ("pfc", ["nic.dscp=10"], PFC, "DSCP 10, which is priority 1"),
        ("ecn", ["switch.ecn.enabled=false"], ["marking"], "none of"),
        ("incast", ["switch.flow_control=none"], ["incast"], "never paused"),
        ("head-of-line", ["topology.loss=0.01%"], ["head-of-line", "pause-spreading"], "loses"),
        ("watchdog", ["switch.watchdog.restore=1s"], WATCHDOG, "still drops"),
        ("watchdog", ["switch.watchdog.action=off"], ["watchdog"], "is off"),
        ("watchdog", ["switch.watchdog.action=alert"], ["watchdog"], "is off"),
        ("watchdog", ["switch.watchdog.action=forward"], [], ""),
        ("nic", ["nic.cc=none"], ["cnp", "rate-cut"], "ignore"),
        ("nic", ["nic.timeout=1s"], ["timeout"], "did not try again"),
    ],
)
def test_a_fault_fails_the_tests_concerned(sluice, suite, settings, failed, reason):
    tests, _ = run_suite(sluice, suite, *settings, status=1 if failed else 0)
    assert list(failures(tests)) == failed
    assert all(reason in text for text in failures(tests).values()), failures(tests)


@pytest.mark.parametrize(
    "suite, settings",
    [
        ("nic", ["nic.receive_rate=30Gbps"]),
        ("nic", ["nic.window=16KB"]),
        ("ecn", ["topology.hosts=16", "test.hosts=0-2", "switch.alpha=0.02", "switch.ecn={kmin='400KB', kmax='1MB'}"]),
        ("watchdog", ["switch.watchdog.detect=20us", "switch.strict=[0]"]),
    ],
)
def test_an_odd_bench_is_not_held_against_a_sound_device(sluice, suite, settings):
    _, document = run_suite(sluice, suite, *settings)
    assert document["settings"].get("nic.cc", "dcqcn") == "dcqcn" and "switch.ecn.enabled" not in document["settings"]


def test_a_lossy_link_does_not_pass_for_a_watchdog(sluice):
    tests, _ = run_suite(sluice, "watchdog", "switch.watchdog.action=off", "topology.loss=1%", status=1)
    assert "is off" in tests["watchdog"]["text"]


def test_the_model_keeps_a_generous_headroom_out_of_the_pool(sluice):
    original, _ = run_suite(sluice, "buffer", "switch.headroom=500KB", options=["--out=out"])
    model = (sluice.folder / "out" / "model.toml").read_text()
    copy, _ = run_suite(sluice, "buffer", "topology.hosts=4", scenario=model)
    assert copy["lossless-buffer"]["figures"] == pytest.approx(original["lossless-buffer"]["figures"], rel=0.01)


@pytest.mark.parametrize("reserved, alpha", [(64_000, 0.25), (300_000, 0.0625)])
def test_a_large_reserve_is_told_from_the_pool(sluice, reserved, alpha):
    tests, _ = run_suite(sluice, "buffer", f"switch.reserved={reserved}B", f"switch.alpha={alpha}")
    found = [tests["lossless-buffer"]["figures"][name] for name in ("buffer_bytes", "alpha_ratio", "reserved_bytes")]
    assert found == pytest.approx([4e6, alpha, reserved], rel=0.01)


def test_several_switches_in_a_row_are_not_modelled_as_one(sluice):
    fabric = SOUND.replace("topology.hosts = 4", 'topology = { kind = "leaf-spine", leaves = 2, hosts_per_leaf = 2 }')
    result = sluice.call("test", "all", sluice.scenario(fabric), "--json", "--set=test.hosts=0,2")
    assert "host0 and host2 are on different switches" in result.stderr
    assert not {"switch.buffer", "switch.latency"} & set(json.loads(result.stdout)["settings"])


@pytest.mark.parametrize(
    "settings, expected",
    [
        (["first_cnp_rate=0.6", "initial_alpha=0.3"], {"first_cnp_rate": 0.6, "initial_alpha": 0.3}),
        (["flavour=paper"], {"first_cnp_rate": 1}),
        (["flavour=ns3"], {"first_cnp_rate": 1}),
    ],
)
def test_it_finds_the_first_rise_after_any_cut(sluice, settings, expected):
    _, document = run_suite(sluice, "nic", *(f"cc.dcqcn.{each}" for each in [*settings, "increase_period=150us"]))
    found = {key[9:]: value for key, value in document["settings"].items() if key.startswith("cc.dcqcn.")}
    assert float(found.pop("increase_period")[:-2]) == pytest.approx(150, rel=0.02)
    assert found == pytest.approx(expected, rel=0.02)


def test_a_requirement_that_cannot_be_checked_does_not_fail_the_device(sluice):
    tests, _ = run_suite(sluice, "throughput", options=["--require=throughput-128.rate_gbs>=1"], status=2)
    assert not failures(tests)
    tests, _ = run_suite(sluice, "burst", options=["--require=burst-128.burst_frames>=100"])
    assert tests["burst-128"]["verdict"] == "pass"


def test_a_step_and_a_curve_beyond_the_pause_threshold(sluice):
    step, _ = run_suite(sluice, "ecn", "switch.ecn.kmax=50KB")
    assert list(step["marking-curve"]["figures"].values())[:3] == pytest.approx([50e3, 50e3, 1], rel=0.01)
    wide, _ = run_suite(sluice, "ecn", "switch.ecn.kmax=2MB")
    assert wide["marking-curve"]["figures"]["kmax_bytes"] == pytest.approx(2e6, rel=0.05)
    hidden, _ = run_suite(sluice, "ecn", "switch.ecn.kmin=500KB", "switch.ecn.kmax=20MB")
    figures = hidden["marking-curve"]["figures"]
    assert (figures["kmin_bytes"], figures["kmax_bytes"]) == (pytest.approx(500e3, rel=0.05), None)


def test_a_requirement_turns_a_measurement_into_a_verdict(sluice):
    required = ["--require=throughput-128.rate_gbps>=99", "--require=throughput-1518.rate_gbps>=101"]
    tests, _ = run_suite(sluice, "throughput", options=required, status=1)
    assert [tests[name]["verdict"] for name in ("throughput-128", "throughput-1518")] == ["pass", "fail"]
    run_suite(sluice, "incast", "topology.hosts=2", options=["--require=incast.lost_frames<=0"], status=1)


def test_a_cable_that_is_pulled_keeps_the_results_so_far(sluice):
    pulled = sluice.scenario(SOUND + '[[event]]\nat = "100ms"\nlink = ["host1", "switch0"]\nstate = "down"\n')
    result = sluice.call("test", "all", pulled, "--out=out")
    assert (result.returncode, result.stderr) == (1, "sluice: error: host1's link went down\n")
    tests = json.loads((sluice.folder / "out" / "tests.json").read_text())["tests"]
    assert (tests[0]["verdict"], tests[-1]["verdict"]) == ("measured", "skipped") and "fail " not in result.stdout
    assert xml.parse(sluice.folder / "out" / "junit.xml").getroot()[0].get("errors") == "1"


@pytest.mark.parametrize("transport", ["rc", "rc-ooo"])
def test_it_finds_the_settings_of_sluices_own_nic(sluice, transport):
    nic = {"mtu": 1024, "ack_every": 8, "transport": transport, "timeout": "3ms", "cc": "dcqcn"}
    nic |= {"cnp_interval": "30us", "cnp_delay": "2us", **({"reorder_window": "40us"} if transport != "rc" else {})}
    settings = {f"nic.{key}": value for key, value in nic.items()}
    settings |= {"cc.dcqcn.first_cnp_rate": 0.7, "cc.dcqcn.increase_period": "120us"}
    tests, document = run_suite(sluice, "nic", *(f"{key}={value}" for key, value in settings.items()))

    def comparable(value):
        return float(value[:-2]) * (1000 if value.endswith("ms") else 1) if str(value)[-2:] in ("ms", "us") else value

    found = {key: comparable(value) for key, value in document["settings"].items()}
    assert found == pytest.approx({key: comparable(value) for key, value in settings.items()}, rel=0.02)
    assert (tests["reordering"]["figures"]["resent_packets"] == 0) == (transport == "rc-ooo")


def test_an_incast_through_the_model_is_like_one_through_the_switch(sluice):
    run_suite(sluice, "all", "test.frame_sizes=1518", options=["--out=out"])
    job = '\n[[job]]\npattern = "flows"\nsize = "8MB"\n'
    (original,) = sluice.runs(sluice.scenario(SOUND + job))
    model = (sluice.folder / "out" / "model.toml").read_text()
    (copy,) = sluice.runs(sluice.scenario(model + job), topology__hosts=4)
    assert copy["jobs"][0]["time_us"] == pytest.approx(original["jobs"][0]["time_us"], rel=0.1)


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["pcf"], 'did you mean "pfc"'),
        (["pfc", "--set=test.hosts=0,9"], "test.hosts: there is no host9"),
        (["pfc", "--set=test.lossy_priority=3"], "must differ"),
        (["pfc", "--set=switch.flow_control=credit"], "no credits"),
        (["throughput", "--set=test.frame_sizes=9000"], "nic.mtu sets the most"),
        (["pfc", "--require=incast.rate_gbps>=1"], "one of this suite's tests"),
        (["pfc", "--junit=s.toml"], "the test reads that file"),
        (["pfc", "--junit=no/such/j.xml"], "cannot write"),
        (["nic", "--set=nic.transport=mrc"], "not MRC"),
    ],
)
def test_bad_input_is_refused_before_any_test(sluice, arguments, message):
    result = sluice.call("test", arguments[0], sluice.scenario(SOUND), *arguments[1:])
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr, result.stderr
