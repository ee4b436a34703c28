"""What a scenario gives when it leaves its settings alone. The inputs are in defaults/."""

import csv
import json
import re
from pathlib import Path

import pytest

INPUTS = Path(__file__).parent / "defaults"


def wire_us(payload, gbps=100, overhead=82):
    """In full packets of 4096 B."""
    return payload * (4096 + overhead) / 4096 * 8 / gbps / 1000


def runs_of(sluice, name, *assignments):
    return sluice.runs(INPUTS / f"{name}.toml", "--no-try", *(f"--set={each}" for each in assignments))


def run_of(sluice, name, *assignments):
    (run,) = runs_of(sluice, name, *assignments)
    return run


def by_variant(sluice, name, *assignments):
    return {run["variant"]: run for run in runs_of(sluice, name, *assignments)}


def time_of(run):
    return run["jobs"][0]["time_us"]


def run_text(sluice, text, *assignments):
    (run,) = sluice.runs(sluice.scenario(text), "--no-try", *(f"--set={each}" for each in assignments))
    return run


@pytest.mark.parametrize("cc", ["none", "dcqcn"])
@pytest.mark.parametrize("senders", ["1-4", "4,8,12,16"])
def test_senders_to_one_receiver_take_different_planes(sluice, cc, senders):
    run = run_of(sluice, "planes-rc-one-port", f"nic.cc={cc}", "topology.hosts=17", f'job.in.from="{senders}"')
    assert time_of(run) == pytest.approx(wire_us(2e6) + 4, rel=0.01)


def test_separate_jobs_and_one_senders_peers_take_different_planes(sluice):
    for ends in ("from = {}, to = 0", "from = 0, to = {}"):
        jobs = "".join(f'job.j{n} = {{ pattern = "flows", size = "2MB", {ends.format(n)} }}\n' for n in (2, 4, 6, 8))
        run = run_text(sluice, "topology = { hosts = 9, planes = 4 }\n" + jobs)
        assert run["duration_us"] == pytest.approx(wire_us(2e6) + 4, rel=0.01)


def test_large_flows_take_different_planes_whatever_small_ones_are_listed_between_them(sluice):
    flows = 'job.f = { pattern = "flow-list", flows = [[1, 0, "10MB"], [2, 0, "1KB"], [3, 0, "10MB"]] }'
    run = run_text(sluice, "topology = { hosts = 4, planes = 2 }\n" + flows)
    assert time_of(run) == pytest.approx(wire_us(10e6) + 4, rel=0.01)


@pytest.mark.parametrize("transport", ["rc", "rc-ooo"])
@pytest.mark.parametrize("plane", range(4))
def test_a_queue_pair_leaves_a_plane_that_goes_down(sluice, transport, plane):
    run = run_of(sluice, "planes-rc-plane-dies", f"event.0.plane={plane}", f"nic.transport={transport}")
    assert wire_us(10e6) < time_of(run) < wire_us(10e6) + 20 and run["totals"]["timeouts"] == 0


@pytest.mark.parametrize("transport", ["rc", "rc-ooo", "mrc"])
def test_a_queue_pair_leaves_a_plane_that_fails_at_the_far_end(sluice, transport):
    text = (INPUTS / "planes-rc-plane-dies.toml").read_text().replace("plane = 1", 'link = ["host1", "plane1-switch0"]')
    run = run_text(sluice, text, f"nic.transport={transport}", "nic.paths=single", "nic.timeout=1ms")
    assert run["totals"]["timeouts"] == 1 and time_of(run) < wire_us(10e6) + 2000


@pytest.mark.parametrize("more, payload", [([], 127 * 4e6), (["topology.radix=12", "job.in.size=1MB"], 431e6)])
def test_a_lossless_incast_never_times_out(sluice, more, payload):
    run = run_of(sluice, "lossless-incast-timeouts", *more)
    assert [run["totals"][name] for name in ("drops", "timeouts", "retransmits")] == [0, 0, 0]
    assert time_of(run) == pytest.approx(wire_us(payload), rel=0.002)


def test_a_priority_that_goes_first_makes_no_other_time_out(sluice):
    text = """topology.hosts = 3
switch = { lossless = [3, 4], strict = [4], buffer = "1MB" }
nic.cc = "none"
job.low = { pattern = "flows", from = 1, to = 0, size = "1MB", start = "10us" }
job.high = { pattern = "flows", from = 2, to = 0, size = "100MB", priority = 4 }
"""
    run = run_text(sluice, text, "topology.hosts=4", 'job.high.from="2-3"')
    assert run["totals"]["timeouts"] == 0 and time_of(run) > 0.99 * wire_us(200e6)


def test_a_pool_that_is_full_of_paused_data_drops_no_cnp(sluice):
    text = """topology = { kind = "leaf-spine", leaves = 6, spines = 2, hosts_per_leaf = 8 }
switch = { buffer = "2MB", alpha = 64 }
job.a = { pattern = "flows", size = "2MB", nic.cc = "none" }
job.b = { pattern = "all-to-all", size = "2MB", start = "200us" }
"""
    totals = run_text(sluice, text)["totals"]
    assert totals["cnps"] > 0 and totals["drops"] == 0


def test_a_link_that_an_event_slows_makes_nothing_time_out(sluice):
    event = 'event = [{ at = "50us", link = ["switch0", "host0"], rate = "100Mbps" }]'
    run = run_text(sluice, 'topology.hosts = 9\nnic.mtu = 1024\njob.f = { pattern = "flows", size = "1MB" }\n' + event)
    assert run["totals"]["retransmits"] == 0


def test_a_slow_spell_that_is_over_or_elsewhere_lengthens_no_timeout(sluice):
    text = """topology.hosts = 4
job.f = { pattern = "flows", from = 0, to = 1, size = "40KB", start = "100us" }
fault = [{ link = ["host0", "switch0"], packet = 10 }]
"""
    usual = time_of(run_text(sluice, text))
    assert usual > 4.096 * 2**12
    for event in ('link = ["host3", "switch0"]', 'link = ["host1", "switch0"], duration = "1us"'):
        assert time_of(run_text(sluice, text + f'event = [{{ at = "1us", rate = "10Mbps", {event} }}]')) == usual


def test_a_long_job_in_a_higher_priority_does_not_hold_up_the_repair_of_a_loss(sluice):
    text = """topology.hosts = 3
switch.lossless = [3, 6]
run.limit = "1s"
job.f = { pattern = "flows", from = 1, to = 0, size = "40KB" }
job.later = { pattern = "flows", from = 2, to = 0, size = "10GB", priority = 6, start = "3000s" }
fault = [{ link = ["host1", "switch0"], packet = 10 }]
"""
    (run,) = sluice.runs(sluice.scenario(text), "--no-try", status=1)
    assert time_of(run) == pytest.approx(4.096 * 2**12, rel=0.01)


def test_a_queue_pair_returns_to_its_plane_after_one_lost_packet(sluice):
    text = """topology = { hosts = 2, planes = 2 }
nic = { qps = 2, timeout = "1ms" }
job.f = { pattern = "send-receive", size = "8192KB", iterations = 30 }
fault = [{ link = ["host1", "plane0-switch0"], packet = 1000 }]
"""
    run = run_text(sluice, text)
    assert run["totals"]["timeouts"] == 1 and time_of(run) < 30 * (wire_us(4096e3) + 5) + 1000 + wire_us(4096e3)


def test_a_link_whose_rate_flaps_is_faster_than_one_that_stays_slow(sluice):
    flapping = 'event = [{ plane = 0, rate = "10Gbps", duration = "2us", period = "5us", count = 4000 }]'
    run = run_text(sluice, 'topology.hosts = 2\njob.f = { pattern = "flows", size = "10MB" }\n' + flapping)
    assert time_of(run) < wire_us(10e6, 10) / 3


def test_a_late_event_does_not_size_the_buffer(sluice):
    text = 'topology = { hosts = 33, delay = "5us" }\nnic.cc = "none"\njob.f = { pattern = "flows", size = "1MB" }\n'
    late = 'event = [{ at = "10s", plane = 0, rate = "12800Gbps" }]'
    assert run_text(sluice, text + late)["totals"] == run_text(sluice, text)["totals"]


def test_overlapping_events_each_last_their_own_time(sluice):
    # The short one halves the rate for 10 us, give or take a frame, and 4 us are the cables.
    assert time_of(run_of(sluice, "events-overlap")) == pytest.approx(wire_us(10e6, 10) + 5 + 4, abs=wire_us(4096, 10))


@pytest.mark.parametrize("at", range(300, 340, 4))
def test_a_link_that_speeds_up_overflows_no_headroom(sluice, at):
    """host1's link carries slow frames both ways, and host1 is close to being paused."""
    text = f"""topology = {{ hosts = 3, host_rate = "1Gbps" }}
switch = {{ buffer = "1MB", alpha = 0.001 }}
nic.cc = "none"
job.a = {{ pattern = "flows", from = "1-2", to = 0, size = "400KB" }}
job.b = {{ pattern = "flows", from = 0, to = 1, size = "400KB" }}
event = [{{ at = "{at}us", link = ["host1", "switch0"], rate = "100Gbps" }}]
"""
    assert run_text(sluice, text)["totals"]["drops"] == 0


def test_a_link_is_down_until_the_last_of_overlapping_events_ends(sluice):
    text = 'topology = { hosts = 2, reroute_delay = 0 }\nnic = { timeout = "100us", retry_limit = 99 }\n'
    text += 'job.f = { pattern = "flows", size = "4KB" }\n'
    for at, duration in (("0us", "950us"), ("100us", "10us"), ("900us", "1050us")):
        text += f'[[event]]\nlink = ["host0", "switch0"]\nstate = "down"\nat = "{at}"\nduration = "{duration}"\n'
    assert 2000 < time_of(run_text(sluice, text)) < 2010


def test_a_link_that_is_up_stays_up_after_an_event_that_says_so(sluice):
    run = run_of(sluice, "event-up-with-duration")
    assert (time_of(run), run["totals"]["drops"]) == (820.3704, 0)


@pytest.mark.parametrize("more", [[], ["nic.transport=rc-ooo", "nic.paths=spray"]])
def test_a_fault_counts_a_sprayed_queue_pair_as_one_flow(sluice, more):
    run = run_of(sluice, "fault-per-source-port", *more)
    assert (run["totals"]["drops"], run["totals"]["retransmits"]) == (1, 1)
    assert time_of(run) == pytest.approx(wire_us(4e6, overhead=102) + 5, abs=2)


def test_faults_on_one_packet_all_act(sluice):
    text = 'topology.hosts = 2\njob.f = { pattern = "flows", size = "4KB" }\n'
    faults = [('"host1", "switch0"', "delay"), ('"host1", "switch0"', "mark"), ('"switch0", "host0"', "delay")]
    run = run_text(sluice, text + "".join(f'[[fault]]\nlink = [{link}]\naction = "{act}"\n' for link, act in faults))
    assert run["totals"]["marked_received"] == 1
    assert time_of(run) == pytest.approx(run["jobs"][0]["ideal_us"] + 2 * 10, abs=0.1)


def test_trimmed_headers_leave_the_link_to_the_data(sluice):
    run = run_of(sluice, "mrc-wide-incast")
    # The headers get a tenth of the link.
    assert time_of(run) < wire_us(512 * 64e3, overhead=102) / 0.87
    assert (run["totals"]["timeouts"], run["totals"]["drops"]) == (0, 0)


INCASTS = [(senders, size) for senders in (2, 3, 16, 128, 1024) for size in (4e3, 64e3, 256e3, 4e6)]


@pytest.mark.parametrize("transport", ["mrc", "rc"])
@pytest.mark.parametrize("kind, round_trip_us", [("star", 4.7), ("fat-tree", 14.1)])
def test_incasts_of_every_width_finish(sluice, transport, kind, round_trip_us):
    for senders, size in (each for each in INCASTS if each[0] * each[1] < 1e9):
        radix = next(k for k in (4, 8, 10, 18) if k**3 // 4 > senders)
        shape = f"hosts = {senders + 1}" if kind == "star" else f'kind = "fat-tree", radix = {radix}'
        last = senders if kind == "star" else radix**3 // 4 - 1
        job = f'job.i = {{ pattern = "flows", from = "{last - senders + 1}-{last}", size = "{size:.0f}B" }}'
        run = run_text(sluice, f'topology = {{ {shape} }}\nnic.transport = "{transport}"\n{job}')
        assert (run["totals"]["timeouts"], run["totals"]["drops"]) == (0, 0), (senders, size)
        if transport == "mrc" and wire_us(senders * size) > 10 * round_trip_us:
            assert wire_us(senders * size, overhead=102) > 0.7 * time_of(run), (senders, size)


@pytest.mark.parametrize(
    "setting", ["nic.cc=hpcc", "nic.cc=swift", "nic.cc=timely", "nic.cc=dctcp", "nic.cc=nscc"]
)
@pytest.mark.parametrize("transport", ["rc", "mrc"])
def test_a_far_flow_changes_nothing_for_the_near_ones(sluice, setting, transport):
    more = [setting, f"nic.transport={transport}", "nic.paths=single"]
    sluice.runs(INPUTS / "base-rtt-longest-path.toml", "--out=o", *(f"--set={each}" for each in more))
    with open(sluice.folder / "o" / "flows.csv") as table:
        rows = [row for row in csv.DictReader(table) if row["to_host"] == "0"]
    near, with_far = ([float(row["fct_us"]) for row in rows if row["variant"] == name] for name in ("near", "with-far"))
    assert len(near) == 8 and with_far == pytest.approx(near, rel=0.02)


def test_hpcc_keeps_its_queue_short_beside_a_far_flow(sluice):
    for run in runs_of(sluice, "base-rtt-longest-path"):
        assert run["totals"]["pauses"] == 0 and run["totals"]["queue_p99_bytes"] < 8 * 58_000


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_reps_beats_spraying_through_a_short_failure(sluice, seed):
    runs = by_variant(sluice, "reps-freeze", f"seed={seed}")
    assert time_of(runs["reps"]) < time_of(runs["spray"])
    assert time_of(runs["reps"]) < 1.02 * time_of(runs["reps-no-freeze"])


@pytest.mark.parametrize("paths", ["spray", "reps", "mrc"])
def test_the_entropy_values_cover_a_wide_fabric(sluice, paths):
    (run,) = sluice.runs(INPUTS / "spray-few-entropies.toml", "--variant=as-it-is", nic__paths=paths)
    assert run["jobs"][0]["share_of_ideal"] > 0.9


def test_mrc_loses_under_a_tenth_to_an_uplink_that_drops_everything(sluice):
    text = """topology = { kind = "leaf-spine", leaves = 2 }
nic.transport = "mrc"
job.a = { pattern = "flows", from = "0-2", to = "4-6", size = "50MB" }
event = [{ at = "200us", link = ["leaf0", "spine0"], loss = 1.0 }]
"""
    times = [time_of(run_text(sluice, text, f"seed={seed}")) for seed in range(1, 11)]
    assert sum(times) / len(times) < 1.10 * wire_us(50e6, overhead=102)


def test_marking_follows_the_controller(sluice):
    runs = by_variant(sluice, "ecn-profile-ignores-cc")
    assert runs["nscc"]["totals"] == runs["nscc-own-profile"]["totals"] and runs["nscc"]["totals"]["ecn_marks"] > 0
    own = by_variant(sluice, "ecn-profile-ignores-cc", "switch.ecn.profile=dctcp")["dctcp"]
    assert runs["dctcp"]["totals"] == own["totals"] and own["totals"]["ecn_marks"] > 0


def test_a_small_job_does_not_set_the_marking_of_a_queue(sluice):
    text = 'job.d = { pattern = "flows", from = "1-4", to = 0, size = "10MB", nic.cc = "dctcp" }\n'
    tiny = 'job.tiny = { pattern = "flows", from = 5, to = 0, size = "1KB", start = "4ms" }'
    assert run_text(sluice, text + tiny)["totals"]["ecn_marks"] == run_text(sluice, text)["totals"]["ecn_marks"] > 0


def test_spelling_out_a_default_leaves_mrc_its_own_class(sluice):
    text = 'job.m = { pattern = "flows", from = "1-6", size = "1MB", nic.transport = "mrc" }\n'
    text += 'job.r = { pattern = "flows", from = 6, to = 7, size = "1KB" }\n'
    usual = run_text(sluice, text)["totals"]
    assert usual["trims"] > 0
    assert run_text(sluice, text, "switch.trust=dscp", "switch.lossless=[3]", "switch.strict=[6,7]")["totals"] == usual


def test_the_papers_dcqcn_gets_the_papers_marking(sluice):
    scenario = sluice.scenario('topology.host_rate = "40Gbps"\nnic.mtu = 1024\ncc.dcqcn.flavour = "paper"')
    assert "marks begin at 5000 B and are certain at 200000 B" in sluice.call("check", scenario).stdout


@pytest.mark.parametrize("other", ['nic.cc = "nscc"', 'nic.cc = "dctcp"', 'nic.transport = "mrc"'])
def test_jobs_on_one_switch_each_get_the_marking_and_class_that_they_would_alone(sluice, other):
    first = 'job.a = { pattern = "flows", from = "1-3", to = 0, size = "4MB" }\n'
    second = f'job.b = {{ pattern = "flows", from = "5-7", to = 4, size = "4MB", {other} }}\n'
    alone = [time_of(run_text(sluice, each)) for each in (first, second)]
    assert [job["time_us"] for job in run_text(sluice, first + second)["jobs"]] == pytest.approx(alone, rel=0.05)


@pytest.mark.parametrize("cc", ["dcqcn", "dctcp", "nscc"])
def test_a_waiting_frame_or_two_are_not_marked(sluice, cc):
    checked = sluice.call("check", INPUTS / "ecn-below-one-frame.toml", f"--set=nic.cc={cc}").stdout
    assert int(re.search(r"marks begin at (\d+) B", checked)[1]) >= 3 * 4154
    assert run_of(sluice, "ecn-below-one-frame", f"nic.cc={cc}")["totals"]["ecn_marks"] == 0


def test_credits_run_without_dcqcn(sluice):
    run = run_of(sluice, "infiniband-runs-dcqcn")
    assert (run["jobs"][0]["cc"], run["totals"]["cnps"]) == ("none", 0)
    assert time_of(run) == pytest.approx(wire_us(8 * 10e6) + 4, rel=0.001)


def findings_of(sluice, name, *arguments):
    (run,) = sluice.runs(INPUTS / f"{name}.toml", *arguments)
    return run, {each["kind"]: each for each in run["findings"]}


def with_advice(sluice, name, run, advice, *more):
    """Each job's time with the advice, over its time without."""
    after = run_of(sluice, name, *more, *advice)
    return [new["time_us"] / old["time_us"] for new, old in zip(after["jobs"], run["jobs"])]


def test_one_queue_pair_on_four_planes_is_told_of_the_idle_ones(sluice):
    run, findings = findings_of(sluice, "planes-rc-plane-dies", "--set=event.0.at=1s")
    assert run["jobs"][0]["share_of_ideal"] == 1 and "cc-underuse" not in findings
    assert "3 of host0's 4 planes were idle" in findings["idle-planes"]["text"]
    assert findings["idle-planes"]["try"] == ["nic.qps=4"]
    assert time_of(run_of(sluice, "planes-rc-plane-dies", "event.0.at=1s", "nic.qps=4")) < wire_us(10e6 / 4) + 5


def test_planes_that_the_receiver_could_not_use_are_not_called_idle(sluice):
    assert "idle-planes" not in findings_of(sluice, "planes-rc-one-port")[1]


def test_an_incast_is_no_collision(sluice):
    assert list(findings_of(sluice, "false-ecmp-collision")[1]) == ["incast"]


def test_flows_that_their_window_holds_have_no_collision(sluice):
    findings = findings_of(sluice, "ecmp-advice-no-qps", "--set=nic.window=8KB")[1]
    assert "ecmp-collision" not in findings and "nic.window held" in findings["cc-underuse"]["text"]


def test_an_incast_is_named_in_a_run_that_ends_with_its_queue_full(sluice):
    text = 'topology.hosts = 9\nrun.limit = "300us"\nnic.cc = "none"\njob.f.pattern = "flows"'
    (run,) = sluice.runs(sluice.scenario(text), status=1)
    assert "incast" in [each["kind"] for each in run["findings"]]
    assert all(least is None or least >= 1 for least in run["jobs"][0]["unfinished"]["at_least"]["slowdown"].values())


def test_a_flow_that_its_own_uplink_pauses_is_no_victim(sluice):
    assert "head-of-line" not in findings_of(sluice, "false-head-of-line")[1]


def test_a_job_that_no_pause_can_reach_is_held_by_its_window(sluice):
    findings = findings_of(sluice, "false-head-of-line-priority")[1]
    assert "head-of-line" not in findings
    assert 'In job "other", nic.window held host4' in findings["cc-underuse"]["text"]


def test_a_timeout_is_not_blamed_on_the_controller(sluice):
    run, findings = findings_of(sluice, "timeout-blamed-on-cc")
    timeout_us = 4.096 * 2**12
    assert list(findings) == ["loss"] and findings["loss"]["cost_us"] >= timeout_us
    assert run["jobs"][0]["gap_us"]["retransmitting"] >= timeout_us


@pytest.mark.parametrize("cc", ["nscc", "none"])
def test_mrcs_limit_on_outstanding_packets_is_named(sluice, cc):
    run, findings = findings_of(sluice, "mrc-window-cap", f"--set=nic.cc={cc}")
    finding = findings["cc-underuse"]
    assert "4096 outstanding packets (16.78 MB, where a round trip holds 100 MB)" in finding["text"]
    assert finding["try"] == ["nic.qps=8"]
    assert run_of(sluice, "mrc-window-cap", f"nic.cc={cc}", "nic.qps=8")["jobs"][0]["share_of_ideal"] > 0.99


@pytest.mark.parametrize(
    "name, kind, named, most",
    [
        ("advice-refused", "ecmp-collision", "nic.qps=16", 0.5),
        ("incast-advice-hurts", "incast", "job.background.nic.window", 1.05),
        ("slow-link-advice", "slow-link", "nic.paths=reps", 0.7),
        ("oversubscription-advice", "oversubscription", "topology.link.4.rate=200Gbps", 0.2),
        ("ecmp-advice-no-qps", "ecmp-collision", "nic.qps=16", 0.5),
    ],
)
def test_advice_is_accepted_and_helps(sluice, name, kind, named, most):
    run, findings = findings_of(sluice, name)
    assert any(named in each for each in findings[kind]["try"])
    for advice in [findings[kind]["try"], *findings[kind]["or_else"]]:
        ratios = with_advice(sluice, name, run, advice)
        assert ratios[0] < most and max(ratios) < 1.05


def test_a_collision_also_offers_spraying_but_not_over_unequal_links(sluice):
    spraying = ["switch.balance=spray", "nic.transport=rc-ooo"]
    assert findings_of(sluice, "ecmp-advice-no-qps")[1]["ecmp-collision"]["or_else"] == [spraying]
    findings = findings_of(sluice, "spray-advice-hurts", "--try")[1]
    assert "spray" not in json.dumps(findings["ecmp-collision"])
    sprayed = run_of(sluice, "spray-advice-hurts", *spraying)
    assert sprayed["totals"]["retransmits"] == 0


def test_what_only_provokes_a_controller_is_no_advice(sluice):
    finding = findings_of(sluice, "idle-controller-advice")[1]["cc-never-acted"]
    assert finding["try"] == [] and "switch.ecn.kmin" in finding["text"] and "slow the job" in finding["text"]


def test_try_reports_what_each_piece_of_advice_does_to_every_job(sluice):
    run, findings = findings_of(sluice, "advice-refused", "--try")
    more_qps, spraying = findings["ecmp-collision"]["trials"]
    assert more_qps["helps"] and [job["name"] for job in more_qps["jobs"]] == ["ring", "small"]
    ratios = with_advice(sluice, "advice-refused", run, more_qps["set"])
    assert [job["ratio"] for job in more_qps["jobs"]] == pytest.approx(ratios)
    assert not spraying["helps"] and "refuses" in spraying["text"]
    printed = sluice.call("run", INPUTS / "advice-refused.toml", "--try").stdout
    assert "With --set nic.qps=16: it helps." in printed and f"({100 * (ratios[1] - 1):+.1f}%)" in printed


def test_advice_in_a_scenario_with_variants_names_its_own(sluice):
    text = (INPUTS / "ecmp-advice-no-qps.toml").read_text() + '[[variant]]\nname = "a b"\n[[variant]]\nname = "c"\n'
    assert "Try --variant 'a b' --set nic.qps=16" in sluice.call("run", sluice.scenario(text)).stdout


COLLIDING = """topology = { kind = "leaf-spine", leaves = 2, spines = 2, hosts_per_leaf = 4, planes = 2 }
nic.cc = "none"
job.f = { pattern = "flows", from = "0-3", to = "4-7", size = "4MB" }
"""


def test_a_collision_names_the_flows_that_crossed_its_link_in_its_plane(sluice):
    planes = set()
    for seed in range(1, 9):
        (run,) = sluice.runs(sluice.scenario(COLLIDING), "--out=o", seed=seed)
        for finding in (each for each in run["findings"] if each["kind"] == "ecmp-collision"):
            (plane,) = set(re.findall(r"plane\d", finding["text"]))
            planes.add(plane)
            with open(sluice.folder / "o" / "ports.csv") as table:
                senders = {
                    row["node"]
                    for row in csv.DictReader(table)
                    if row["peer"] == f"{plane}-leaf0" and int(row["bytes_sent"]) > 4e6
                }
            assert set(re.findall(r"(host\d) to", finding["text"])) == senders
    assert planes == {"plane0", "plane1"}


def test_a_link_that_fails_after_a_job_has_ended_leaves_its_collision(sluice):
    text = (INPUTS / "ecmp-advice-no-qps.toml").read_text()
    text += '[[job]]\npattern = "flows"\nfrom = 0\nto = 1\nsize = "4KB"\nstart = "20ms"\n'
    before = run_text(sluice, text)["findings"][0]
    link = re.search(r"(\w+)>(\w+) was busy", before["text"])
    event = f'[[event]]\nat = "10ms"\nlink = ["{link[1]}", "{link[2]}"]\nstate = "down"\n'
    after = run_text(sluice, text + event)["findings"][0]
    assert before["kind"] == "ecmp-collision" and after["text"] == before["text"]
