"""A run that was cut off never looks better than one that finished."""

import csv
import json
import random
import re

import pytest

# 8 MB take 640 us at 100G, and about 655 with headers. Two flows into host3 need twice that, and are cut off.
SHARED = """topology.hosts = 5
run.limit = "1ms"
nic.cc = "none"
job.f = { pattern = "flows", from = "0-2", to = [3, 3, 4], size = "8MB" }
"""
# Four flows hashed onto four spines all miss each other on 24 of 256 seeds. Sprayed, they always finish.
ACROSS = """topology = { kind = "leaf-spine", leaves = 2 }
run.limit = "1ms"
job.across = { pattern = "flows", from = "0-3", to = "4-7", size = "8MB" }
variant = [{ name = "ecmp" }, { name = "spray", switch.balance = "spray", nic.transport = "rc-ooo" }]
"""
FIGURES = ("mean", "p50", "p99", "p999", "max")


def table(sluice, name):
    with open(sluice.folder / "o" / name, newline="") as file:
        return list(csv.DictReader(file))


def test_messages_under_way_leave_bounds_and_no_percentiles(sluice):
    result = sluice.call("run", sluice.scenario(SHARED), "--out=o")
    (job,) = json.loads((sluice.folder / "o" / "summary.json").read_text())["runs"][0]["jobs"]
    assert set(job["fct_us"].values()) == set(job["slowdown"].values()) == {None}
    assert (job["flows_finished"], job["unfinished"]["flows"]) == (1, 2)
    least = job["unfinished"]["at_least"]
    assert [least["time_us"], *(least["fct_us"][key] for key in ("p50", "p99", "max"))] == [1000] * 4
    assert least["fct_us"]["mean"] == pytest.approx((655 + 2 * 1000) / 3, rel=0.005)
    assert least["slowdown"]["p99"] == pytest.approx(1000 / 655, rel=0.01)
    assert re.search(r"p99 \(us\) +at least 1000.0\n", result.stdout) and re.search(r"drops +0 so far", result.stdout)
    (row,) = table(sluice, "jobs.csv")
    assert (row["fct_mean_us"], row["fct_p99_us"], row["flows_unfinished"]) == ("", "", "2")
    page = re.search(r'id="data">(.*?)</script>', (sluice.folder / "o" / "report.html").read_text())
    (curve,) = json.loads(page[1])["runs"][0]["jobs"]
    assert curve["cut_off"] and curve["cdf"][-1][1] == pytest.approx(100 / 3, rel=1e-4)


def test_iterations_that_never_began_count_too(sluice):
    # The limit falls between the first and the second of three, so nothing is under way.
    text = 'topology.hosts = 2\nrun.limit = "5ms"\njob.c = { pattern = "checkpoint", size = "1MB", interval = "10ms" }'
    (job,) = sluice.runs(sluice.scenario(text), status=1)[0]["jobs"]
    assert job["iteration_us"] == {"count": 2} | dict.fromkeys(FIGURES) and job["fct_us"]["max"] is None
    least = job["unfinished"]["at_least"]["fct_us"]
    assert job["unfinished"]["flows"] == 0 and least["p50"] is None and least["mean"] == pytest.approx(least["max"] / 3)


def test_requests_that_were_never_answered_miss_their_target(sluice):
    # Half of the requests go to a server whose link loses everything, and the others are answered in 15 us.
    text = """topology.hosts = 3
job.s = { pattern = "inference", from = 2, to = "0-1", interval = "20us" }
event = [{ at = "0us", link = ["host1", "switch0"], loss = 1.0 }]
"""
    (run,) = sluice.runs(sluice.scenario(text), "--set=run.limit=11ms", status=1)
    (job,) = run["jobs"]
    assert job["share_met"] is None and job["latency_us"]["p99"] is None
    assert job["unfinished"]["at_most"]["share_met"] == pytest.approx(0.5, abs=0.08)
    assert job["unfinished"]["at_least"]["latency_us"]["p99"] > 1000


def test_a_rate_up_to_a_failure_is_no_steady_goodput(sluice):
    text = 'topology.hosts = 2\nrun = { warm_up = "100us", limit = "5ms" }\njob.f = { pattern = "flows", size = "1GB" }'
    steady = sluice.runs(sluice.scenario(text), status=1)[0]["jobs"][0]["steady_gbps"]
    assert steady == pytest.approx(100 * 4096 / (4096 + 82), rel=0.01)
    text += '\nnic = { timeout = "50us", retry_limit = 1 }\n'
    text += 'event = [{ at = "2ms", link = ["host0", "switch0"], loss = 1.0 }]'
    (run,) = sluice.runs(sluice.scenario(text), status=1)
    assert run["status"] == "failed" and run["jobs"][0]["steady_gbps"] is None


@pytest.mark.parametrize("seed", range(12))
def test_what_is_said_of_a_cut_off_run_holds_for_the_whole_one(sluice, seed):
    draws = random.Random(seed)
    jobs = [
        'pattern = "poisson", load = 0.7, duration = "200us"',
        'pattern = "inference", to = "0-1", interval = "10us", duration = "200us", target = "20us"',
        'pattern = "permutation", size = "300KB", iterations = 3',
        'pattern = "all-reduce", size = "256KB", iterations = 3, warmup = 1',
        'pattern = "all-to-all", size = "512KB", clear_to_send = true',
        'pattern = "flows", size = "200KB"',
    ]
    scenario = sluice.scenario(
        f'seed = {seed}\ntopology = {{ kind = "leaf-spine", leaves = 2 }}\nnic.qps = {draws.choice([1, 2])}\n'
        f"job.a = {{ {jobs[seed % len(jobs)]} }}\njob.b = {{ {draws.choice(jobs)} }}\n"
    )
    (whole,) = sluice.runs(scenario)
    limit_us = int(whole["jobs"][0]["time_us"] * draws.uniform(0.3, 0.99))
    (cut,) = sluice.runs(scenario, run__limit=f"{limit_us}us", status=1)
    assert cut["jobs"][0]["unfinished"]["at_least"]["fct_us"]["max"] > 0
    for part, full in zip(cut["jobs"], whole["jobs"]):
        assert part["share_met"] in (None, full["share_met"]) and part["time_us"] in (None, full["time_us"])
        bounds = part["unfinished"] or {"at_least": {}, "at_most": {"share_met": None}}
        assert (bounds["at_most"]["share_met"] or 1) >= (full["share_met"] or 0)
        for group in ("fct_us", "slowdown", "iteration_us", "latency_us"):
            for key in set(FIGURES) & set(full[group] or ()):
                assert (part[group] or {}).get(key) in (None, full[group][key]), (group, key)
                least = (bounds["at_least"].get(group) or {}).get(key)
                assert (least or 0) <= full[group][key] * (1 + 1e-6), (group, key)


@pytest.mark.parametrize(
    "expectation, holds",
    [
        ('figure = "job.f.fct_us.p99", at_most = 700', False),
        ('figure = "totals.drops", equals = 0', False),
        ('figure = "duration_us", at_most = 1100', False),
        ('figure = "totals.queue_p99_bytes", at_most = 1e9', False),
        ('figure = "finding.loss", equals = 0', False),
        ('figure = "job.f.fabric_bytes", at_most = 9e6', False),
        ('figure = "totals.bytes_delivered", at_least = 16e6', True),
        ('figure = "totals.packet_hops", per.variant = "whole", at_most = 0.99', False),
        ('figure = "totals.packet_hops", per.variant = "whole", at_least = 0.5', True),
        ('figure = "job.f.bytes", per.figure = "totals.bytes_delivered", at_least = 1.05', False),
        ('figure = "job.f.bytes", per.figure = "totals.bytes_delivered", at_most = 1.5', True),
    ],
)
def test_an_expectation_holds_only_if_further_work_could_not_undo_it(sluice, expectation, holds):
    # By 1 ms, host4 has its 8 MB and host3 has 12 of its 16.
    variants = 'variant = [{ name = "cut" }, { name = "whole", run.limit = "1s" }]\n'
    scenario = sluice.scenario(SHARED + variants + f'expect = [{{ variant = "cut", {expectation} }}]')
    assert sluice.call("run", scenario).returncode == (0 if holds else 1)


@pytest.mark.parametrize(
    "intent", ['run.warm_up = "100us"\nexpect = [', 'expect = [{ figure = "status", equals = "interrupted" }, ']
)
def test_totals_count_where_the_ending_is_meant(sluice, intent):
    scenario = sluice.scenario(SHARED + intent + '{ figure = "totals.drops", equals = 0 }]')
    assert sluice.call("run", scenario).returncode == 0


def test_a_sweep_has_no_mean_over_the_seeds_that_happened_to_finish(sluice):
    figures = ["--figure=job.across.fct_us.p99", "--figure=totals.packet_hops"]
    result = sluice.call("sweep", sluice.scenario(ACROSS), "--seeds=10", *figures, "--out=o")
    ecmp, ecmp_hops, spray, _ = table(sluice, "means.csv")
    cut_off = sum(row["status"] == "interrupted" for row in table(sluice, "sweep.csv"))
    assert cut_off > 5 and (ecmp["mean"], ecmp_hops["mean"], ecmp["cut_off"]) == ("", "", str(cut_off))
    assert float(ecmp["at_least"]) == pytest.approx((1000 * cut_off + 660 * (10 - cut_off)) / 10, rel=0.01)
    assert float(spray["mean"]) == pytest.approx(660, rel=0.02)
    for text in (result.stdout, (sluice.folder / "o" / "report.html").read_text()):
        assert re.search(rf"at least [\d.]+ \({cut_off} of 10 cut off\)", text)


def test_a_sweep_has_no_mean_where_a_seed_failed(sluice):
    # One packet and its ACK cross four links, each of which loses a sixth: about half of the runs fail.
    text = 'topology = { hosts = 2, loss = 0.16 }\nnic.retry_limit = 0\njob.f = { pattern = "flows", size = "1KB" }'
    result = sluice.call("sweep", sluice.scenario(text), "--seeds=12", "--figure=job.f.time_us", "--out=o")
    failed = sum(row["status"] == "failed" for row in table(sluice, "sweep.csv"))
    (row,) = table(sluice, "means.csv")
    assert 0 < failed < 12 and (row["mean"], row["failed"]) == ("", str(failed))
    assert f"{failed} of 12 failed" in result.stdout


def tune(sluice, text, *options):
    return sluice.call("tune", sluice.scenario(text), "--seeds=1", "--fresh-seeds=2", "--candidates=6", *options)


@pytest.mark.parametrize("figure", ["job.f.fct_us.p99", "totals.packet_hops", "totals.queue_peak_bytes"])
@pytest.mark.parametrize("warm_up", ["", 'run.warm_up = "10us"'])
def test_tune_gains_nothing_by_getting_less_done(sluice, figure, warm_up):
    # As it is, all finish in 250 us. At 8 KB for each round trip of over 4 us, 1.5 MB would take over 700.
    options = ["--vary=nic.window=4KB..8KB", f"--minimize={figure}", "--set=job.f.size=1.5MB", "--set=run.limit=400us"]
    result = tune(sluice, SHARED + warm_up, *options)
    assert result.returncode == 1 and "# Nothing better" in result.stdout, result.stderr


def test_tune_confirms_nothing_while_the_winner_is_cut_off(sluice):
    text = 'topology.kind = "leaf-spine"\nrun.limit = "1ms"\njob.perm = { pattern = "permutation", size = "4MB" }'
    result = sluice.call("tune", sluice.scenario(text), "--candidates=6", "--minimize=job.perm.fct_us.p99")
    assert result.returncode == 1 and "# No gain is confirmed." in result.stdout
    assert "run.limit cut off" in result.stdout


def test_tune_confirms_settings_that_finish_where_the_scenario_does_not(sluice):
    text = SHARED + 'nic.window = "4KB"\n'
    result = tune(sluice, text, "--vary=nic.window=100KB..1MB", "--set=job.f.size=1.5MB", "--set=run.limit=400us")
    assert result.returncode == 0 and "before: job.f.time_us is at least 400.0" in result.stdout


def test_busbw_gives_no_row_once_another_job_has_given_up(sluice):
    text = """topology.hosts = 4
job.ring = { hosts = "0-1" }
job.other = { pattern = "flows", from = 2, to = 3 }
event = [{ at = "0us", link = ["host3", "switch0"], loss = 1.0 }]
"""
    result = sluice.call("busbw", sluice.scenario(text), "-b", "1K", "-e", "1K")
    assert result.returncode == 1 and "the run failed" in result.stderr and "Avg bus" not in result.stdout
