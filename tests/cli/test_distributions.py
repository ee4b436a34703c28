"""Figures by flow size, of whole incasts and of queue lengths, against arithmetic and against flows.csv."""

import csv
import json
import math
import random
import re
from collections import Counter, defaultdict
from fractions import Fraction
from statistics import fmean, pstdev

import pytest

SIZES = '[["100B", 0], ["5KB", 0.6], ["50KB", 0.9], ["300KB", 1]]'
MIXED = f"""topology = {{ kind = "leaf-spine", leaves = 2, spines = 2 }}
run.warm_up = "200us"
job.bg = {{ pattern = "poisson", load = 0.4, duration = "2ms", sizes = {SIZES} }}
job.q = {{ pattern = "poisson-incast", fan_in = 5, size = "10KB", duration = "2ms" }}
"""
VARIANTS = 'variant = [{ name = "dcqcn" }, { name = "=hpcc", nic.cc = "hpcc" }]\n'
SHARES = {"p50": Fraction(1, 2), "p95": Fraction(19, 20), "p99": Fraction(99, 100), "p999": Fraction(999, 1000)}
STATISTICS = ("mean", *SHARES, "max")


def table(sluice, name, **wanted):
    with open(sluice.folder / "o" / name, newline="") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def statistics_of(values):
    """A percentile is the least value that covers its share, and takes enough values to leave one beyond that."""
    values = sorted(map(float, values))
    result = {"mean": fmean(values), "max": values[-1]} if values else {"mean": None, "max": None}
    for name, share in SHARES.items():
        result[name] = values[math.ceil(share * len(values)) - 1] if len(values) * (1 - share) >= 1 else None
    return pytest.approx(result, rel=1e-9)


def assert_is_of(group, flows):
    assert (group["count"], group["unfinished"]) == (len(flows), 0)
    for figure in ("fct_us", "slowdown"):
        assert group[figure] == statistics_of(flow[figure] for flow in flows)


def between(flows, above, up_to):
    return [flow for flow in flows if above < int(flow["bytes"]) <= up_to]


def groups_of(by_size):
    return [by_size["all"], by_size["short"], by_size["long"], *by_size["buckets"]]


def incast_with(keys):
    return f'job.q = {{ pattern = "poisson-incast", {keys} }}'


def incasts_in(flows):
    incasts = defaultdict(list)
    for flow in flows:
        incasts[float(flow["start_us"]), flow["to_host"]].append(flow)
    return dict(sorted(incasts.items()))


def test_figures_by_size_are_those_of_the_flows_after_the_warm_up(sluice):
    runs = sluice.runs(sluice.scenario(MIXED + VARIANTS), "--out=o")
    for run, variant in zip(runs, ("dcqcn", "'=hpcc")):
        by_size = run["jobs"][0]["by_size"]
        every = table(sluice, "flows.csv", variant=variant, job="bg")
        flows = [flow for flow in every if float(flow["start_us"]) >= 200]
        assert by_size["in_warm_up"] == len(every) - len(flows) > 0
        # Four cables of 1 us each way, at 12.5 KB a microsecond.
        assert by_size["short_up_to_bytes"] == 100_000
        assert_is_of(by_size["all"], flows)
        assert_is_of(by_size["short"], between(flows, 0, 100_000))
        assert_is_of(by_size["long"], between(flows, 100_000, math.inf))
        assert by_size["short"]["slowdown"]["p999"] and by_size["long"]["slowdown"]["p999"] is None

        sizes = sorted(int(flow["bytes"]) for flow in flows)
        edges = [sizes[math.ceil(Fraction(part, 20) * len(sizes)) - 1] for part in range(1, 21)]
        assert [bucket["up_to_bytes"] for bucket in by_size["buckets"]] == edges
        for bucket, above, up_to in zip(by_size["buckets"], [0, *edges], edges):
            assert_is_of(bucket, between(flows, above, up_to))
            assert bucket["count"] == pytest.approx(len(flows) / 20, abs=4)

        rows = table(sluice, "by-size.csv", variant=variant, job="bg")
        assert [row["group"] for row in rows] == ["all", "short", "long"] + ["bucket"] * 20
        for row in rows:
            own = between(flows, int(row["from_bytes"]) - 1, float(row["up_to_bytes"] or "inf"))
            assert int(row["count"]) == len(own)
            for figure, column in (("fct_us", "fct_{}_us"), ("slowdown", "slowdown_{}")):
                cells = {name: row[column.format(name)] for name in STATISTICS}
                numbers = {name: float(cell) if cell else None for name, cell in cells.items()}
                assert numbers == statistics_of(flow[figure] for flow in own)
    for dcqcn, hpcc in zip(*(run["jobs"][0]["by_size"]["buckets"] for run in runs)):
        assert (dcqcn["up_to_bytes"], dcqcn["count"]) == (hpcc["up_to_bytes"], hpcc["count"])


@pytest.mark.parametrize("count, known", [(2, 1), (19, 1), (20, 2), (99, 2), (100, 3), (999, 3), (1000, 4)])
def test_a_percentile_takes_enough_flows(sluice, count, known):
    flows = json.dumps([[0, 1, "1KB", f"{10 * index}us"] for index in range(count)])
    (run,) = sluice.runs(sluice.scenario(f'job.f = {{ pattern = "flow-list", flows = {flows} }}'))
    (bucket,) = run["jobs"][0]["by_size"]["buckets"]  # they are of one size
    # Each has the fabric to itself.
    assert [bucket["slowdown"][name] for name in SHARES] == [1] * known + [None] * (4 - known)


def test_the_buckets_and_the_split_can_be_set(sluice):
    flows = json.dumps([[0, 1, f"{size}KB"] for size in (5, 1, 1, 1, 1, 2, 3, 4)])
    scenario = sluice.scenario(f'job.f = {{ pattern = "flow-list", flows = {flows} }}\njob.g.size = "8KB"')
    listed, collective = sluice.runs(scenario, run__size_buckets=4, run__short_up_to="2KB")[0]["jobs"]
    by_size = listed["by_size"]
    assert [(each["up_to_bytes"], each["count"]) for each in by_size["buckets"]] == [(1000, 4), (3000, 2), (5000, 2)]
    assert (by_size["short"]["count"], by_size["long"]["count"]) == (5, 3)
    assert collective["by_size"] is collective["incasts"] is listed["incasts"] is None

    by_size = sluice.runs(scenario, run__warm_up="1s")[0]["jobs"][0]["by_size"]
    assert (by_size["in_warm_up"], by_size["buckets"]) == (8, [])
    assert_is_of(by_size["all"], [])
    # Inside a server there is no cable, and so no bandwidth-delay product.
    by_size = sluice.runs(scenario, topology__gpus_per_server=8)[0]["jobs"][0]["by_size"]
    assert by_size["short_up_to_bytes"] is by_size["short"] is by_size["long"] is None


def test_sizes_in_the_scenario_are_those_of_a_file(sluice):
    sluice.scenario("100 0\n5000 60\n50000 90\n300000 100\n", "sizes.txt")
    drawn = []
    for key in (f"sizes = {SIZES}", 'file = "sizes.txt"'):
        sluice.runs(sluice.scenario(f'job.p = {{ pattern = "poisson", {key} }}'), "--out=o")
        drawn.append(table(sluice, "flows.csv"))
        sluice.runs("o/scenario.toml", "--out=o")
        assert table(sluice, "flows.csv") == drawn[-1]
    assert [flow["bytes"] for flow in drawn[0]] == [flow["bytes"] for flow in drawn[1]]


def test_incasts_come_as_a_poisson_process_between_random_hosts(sluice):
    text = incast_with('fan_in = 3, total_size = "3002B", per_second = 2e5, duration = "20ms"')
    sluice.runs(sluice.scenario(text), "--out=o")
    incasts = incasts_in(table(sluice, "flows.csv"))
    assert len(incasts) == pytest.approx(4000, abs=4 * math.sqrt(4000))
    starts = [start for start, _ in incasts]
    gaps = [later - earlier for earlier, later in zip(starts, starts[1:])]
    # An exponential's deviation is its mean, and 1/e of it lies above that.
    assert pstdev(gaps) == pytest.approx(5, rel=0.1)
    assert sum(gap > 5 for gap in gaps) / len(gaps) == pytest.approx(1 / math.e, abs=0.03)
    for (_, to), flows in incasts.items():
        assert sorted(int(flow["bytes"]) for flow in flows) == [1000, 1001, 1001]
        assert len({flow["from_host"] for flow in flows} - {to}) == 3
    pairs = Counter((flow["from_host"], to) for (_, to), flows in incasts.items() for flow in flows)
    each = 3 * len(incasts) / (8 * 7)
    assert len(pairs) == 8 * 7 and all(abs(count - each) < 4 * math.sqrt(each) for count in pairs.values())


def test_load_is_a_share_of_the_receivers_links(sluice):
    text = incast_with('hosts = "2-7", to = "0-1", size = "2KB", load = 0.2, duration = "5ms"')
    (run,) = sluice.runs(sluice.scenario(text), "--out=o")
    offered = 0.2 * 2 * 12.5e9 * 5e-3
    assert run["jobs"][0]["bytes"] == pytest.approx(offered, rel=4 / math.sqrt(offered / 12_000))
    assert {(row["to_host"], row["senders"]) for row in table(sluice, "incasts.csv")} == {("0", "6"), ("1", "6")}


def test_an_incast_lasts_until_its_last_flow_has_ended(sluice):
    result = sluice.call("run", sluice.scenario(MIXED), "--out=o", "--set=job.q.start=50us")
    job = json.loads((sluice.folder / "o" / "summary.json").read_text())["runs"][0]["jobs"][1]
    incasts = incasts_in(table(sluice, "flows.csv", job="q"))
    rows = table(sluice, "incasts.csv")
    assert [(float(row["start_us"]), row["to_host"]) for row in rows] == list(incasts)
    times = [max(float(flow["fct_us"]) for flow in flows) for flows in incasts.values()]
    assert [float(row["time_us"]) for row in rows] == times
    kept = [(time, float(row["ideal_us"])) for time, row in zip(times, rows) if float(row["start_us"]) >= 200]
    assert job["incasts"]["in_warm_up"] == len(rows) - len(kept) == sum(row["in_warm_up"] == "1" for row in rows) > 0
    assert job["incasts"]["time_us"] == statistics_of(time for time, _ in kept)
    assert job["incasts"]["slowdown"] == statistics_of(time / ideal for time, ideal in kept)
    mean = fmean(time for time, _ in kept)
    assert re.search(rf"whole incasts +{len(kept)}\n(.*\n){{2}} +time mean \(us\) +{mean:.1f}\n", result.stdout)


def test_an_incast_alone_takes_the_time_of_its_receivers_link(sluice):
    text = 'nic.cc = "none"\njob.q = { pattern = "poisson-incast", size = "400KiB", per_second = 10, duration = "1s" }'
    sluice.runs(sluice.scenario(text), "--out=o")
    # Seven times 100 frames, each with 82 B around it, and two cables each way.
    ideal = 7 * 100 * (4096 + 82) / 12_500 + 4
    for row in table(sluice, "incasts.csv"):
        assert float(row["ideal_us"]) == pytest.approx(ideal, rel=1e-3) and 1 <= float(row["slowdown"]) < 1.005


def test_unfinished_flows_blank_their_own_bucket_and_no_other(sluice):
    # 100 short flows end. Of the two long ones, one is under way at the limit, and the other has not begun.
    flows = [[0, 1, "1KB", f"{5 * index}us"] for index in range(100)] + [[2, 3, "100MB", "400us"], [2, 3, "9MB", "1s"]]
    scenario = sluice.scenario(f'run.limit = "1ms"\njob.f = {{ pattern = "flow-list", flows = {json.dumps(flows)} }}')
    result = sluice.call("run", scenario, "--out=o")
    (job,) = json.loads((sluice.folder / "o" / "summary.json").read_text())["runs"][0]["jobs"]
    every, short, long, first, last = groups_of(job["by_size"])
    assert [(each["count"], each["unfinished"]) for each in (every, short, long)] == [(102, 2), (100, 0), (2, 2)]
    assert short["slowdown"]["p99"] == first["slowdown"]["p99"] == 1 and last["up_to_bytes"] == 100_000_000
    assert {value for each in (every, long, last) for value in each["fct_us"].values()} == {None}
    least = job["unfinished"]["at_least"]["by_size"]["long"]["fct_us"]
    assert (least["mean"], least["max"]) == (300, 600)
    assert re.search(r"long flows +0 of 2\n +above \(KB\) +50.0\n +time mean \(us\) +at least 300.0\n", result.stdout)
    (row,) = table(sluice, "by-size.csv", group="long")
    assert (row["unfinished"], row["fct_mean_us"], row["slowdown_max"]) == ("2", "", "")


@pytest.mark.parametrize("seed", range(8))
def test_what_is_said_of_a_cut_off_run_holds_for_the_whole_one(sluice, seed):
    draws = random.Random(seed)
    scenario = sluice.scenario(MIXED)
    settings = {"seed": seed, "nic__qps": draws.choice([1, 2]), "nic__cc": draws.choice(["dcqcn", "swift"])}
    (whole,) = sluice.runs(scenario, **settings)
    (cut,) = sluice.runs(scenario, run__limit=f"{draws.choice([1000, 1900, 1950])}us", status=1, **settings)

    def groups(jobs):
        return [*groups_of(jobs[0]["by_size"]), jobs[1]["incasts"]]

    bounds = groups([job["unfinished"]["at_least"] for job in cut["jobs"]])
    for full, part, least in zip(groups(whole["jobs"]), groups(cut["jobs"]), bounds, strict=True):
        assert (part["count"], part.get("up_to_bytes")) == (full["count"], full.get("up_to_bytes"))
        for figure in set(full) & {"fct_us", "time_us", "slowdown"}:
            assert part[figure] == (dict.fromkeys(STATISTICS) if part["unfinished"] else full[figure])
            assert all((least[figure][name] or 0) <= (full[figure][name] or 0) * (1 + 1e-9) for name in STATISTICS)


def test_cores_change_nothing_and_the_live_clock_has_the_same_buckets(sluice):
    scenario = sluice.scenario(MIXED.replace('run.warm_up = "200us"', "").replace('"2ms"', '"500us"'))
    (one,), (two,), (live,) = (sluice.runs(scenario, *more) for more in ([], ["--cores=2"], ["--dilate=50"]))
    assert (one["jobs"], one["queues"]) == (two["jobs"], two["queues"])
    for ours, theirs in zip(groups_of(live["jobs"][0]["by_size"]), groups_of(one["jobs"][0]["by_size"]), strict=True):
        assert (ours["count"], ours.get("up_to_bytes")) == (theirs["count"], theirs.get("up_to_bytes"))
        assert ours["slowdown"]["mean"] >= 1
    incasts = live["jobs"][1]["incasts"]
    assert incasts["count"] == one["jobs"][1]["incasts"]["count"] and incasts["slowdown"]["p50"] >= 1
    assert live["queues"]["all"]["ports"] == 2 * (4 + 2) + 2 * 2


def test_a_queue_that_fills_and_drains_evenly_has_every_length_equally_long(sluice):
    text = 'topology.hosts = 4\nnic.cc = "none"\nswitch.flow_control = "none"\n'
    (run,) = sluice.runs(sluice.scenario(text + 'job.f = { pattern = "flows", from = "1-2", size = "4MB" }'), "--out=o")
    peak = 4e6 * (4096 + 58) / 4096
    busiest, every = run["queues"]["busiest"], run["queues"]["all"]
    assert (busiest["port"], busiest["p999_bytes"], every["ports"], every["p50_bytes"]) == ("switch0>host0", None, 4, 0)
    assert [busiest[f"p{percent}_bytes"] / peak for percent in (50, 95)] == pytest.approx([0.5, 0.95], rel=0.04)
    # The top twentieth of four ports' time is the top fifth of the one's.
    assert every["p95_bytes"] == pytest.approx(0.8 * peak, rel=0.04)
    for port, count in (("switch0>host0", 1), ("all", 4)):
        rows = table(sluice, "queue-lengths.csv", port=port)
        assert sum(int(row["samples"]) for row in rows) == count * int(run["duration_us"])
        for row in rows:
            above = (1 - int(row["up_to_bytes"]) / peak) / count
            assert 1 - float(row["cumulative_share"]) == pytest.approx(above, abs=0.01)


def test_expectations_and_sweeps_name_the_figures(sluice):
    figures = ["job.bg.by_size.short.slowdown.p99", "job.bg.by_size.buckets.19.fct_us.mean"]
    figures += ["job.q.incasts.time_us.p95", "queues.busiest.p99_bytes"]
    expects = "".join(f'[[expect]]\nfigure = "{figure}"\nat_least = 1\n' for figure in figures)
    scenario = sluice.scenario(MIXED + expects)
    summary = json.loads(sluice.call("run", scenario, "--json").stdout)
    (run,) = summary["runs"]
    by_size = run["jobs"][0]["by_size"]
    values = [by_size["short"]["slowdown"]["p99"], by_size["buckets"][19]["fct_us"]["mean"]]
    values += [run["jobs"][1]["incasts"]["time_us"]["p95"], run["queues"]["busiest"]["p99_bytes"]]
    assert [(each["holds"], each["value"]) for each in summary["expectations"]] == [(True, value) for value in values]

    asked = [f"--figure={each}" for each in figures]
    result = sluice.call("sweep", scenario, "--vary=job.bg.load=0.4", "--out=o", *asked)
    assert result.returncode == 0, result.stderr
    assert [float(row["mean"]) for row in table(sluice, "means.csv")] == values
    assert [float(table(sluice, "sweep.csv")[0][figure]) for figure in figures] == values

    cut = json.loads(sluice.call("run", scenario, "--json", "--set=run.limit=1900us").stdout)["expectations"]
    assert not any(each["holds"] for each in cut[:3]) and "not known, but at least" in cut[0]["text"]


@pytest.mark.parametrize(
    "text, expected",
    [
        (incast_with("fan_in = 8"), "fan_in: `hosts` has only 7 to send, beside the receiver"),
        (incast_with('fan_in = 3, hosts = "1-2", to = 0'), "has only 2 to send; lower it"),
        (incast_with("hosts = 3"), "host 3 would have only itself"),
        (incast_with("to = 8"), "to: there is no host 8"),
        (incast_with('total_size = "6B"'), "less than a byte for each of 7 senders"),
        (incast_with("per_second = 0.001"), "no incast came in that time"),
        (incast_with('size = "1B", duration = "10s"'), "a job can have 10000000"),
        ('job.p = { pattern = "poisson", sizes = [["2KB", 0.5], ["1KB", 1]] }', "must rise"),
        ('job.p = { pattern = "poisson", sizes = [["1KB", 0.5], ["2KB", 0.5]] }', "the last share is 0.5"),
        ('job.p = { pattern = "poisson", sizes = ["1KB", 1] }', "is not [size, cumulative share]"),
        (MIXED + 'expect = [{ figure = "job.bg.by_size.buckets.20.count", equals = 1 }]', "buckets count from 0"),
        (MIXED + 'expect = [{ figure = "job.bg.by_size.buckets.01.count", equals = 1 }]', "there is no figure"),
        (MIXED + 'expect = [{ figure = "job.bg.by_size.all.slowdown.p99.9", equals = 1 }]', "slowdown.p999"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_input_is_refused(sluice, text, expected):
    result = sluice.call("run", sluice.scenario(text))
    assert (result.returncode, result.stdout) == (2, "") and expected in result.stderr
