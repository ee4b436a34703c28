"""`sluice busbw --compare`, on logs that are made up here by the rules of nccl-tests."""

import re
from xml.etree import ElementTree

import pytest

MIB = 2**20
COLUMNS = {  # redop, root, whether it has a form in place, and whether its count is of one rank's share
    "all-reduce": ("sum", -1, True, False),
    "all-gather": ("none", -1, True, True),
    "reduce-scatter": ("sum", -1, True, True),
    "all-to-all": ("none", -1, False, True),
    "broadcast": ("none", 0, True, False),
    "reduce": ("sum", 0, True, False),
    "send-receive": ("sum", -1, False, False),
}


def log_of(op, ranks, times, devices=""):
    redop, root, in_place, shares = COLUMNS[op]
    factor = (2 if op == "all-reduce" else 1) * (ranks - 1) / ranks if shares or op == "all-reduce" else 1
    lines = [devices, "#  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong"]
    for size, time in times.items():
        figures = f"{time:.2f} {size / time / 1e3:.2f} {factor * size / time / 1e3:.2f}"
        count = size // 4 // (ranks if shares else 1)
        lines.append(f"{size} {count} float {redop} {root} {figures} 0 {figures} {0 if in_place else 'N/A'}")
    return "\n".join(lines) + "\n"


def devices_of(servers, gpus):
    line = "#  Rank {} Group 0 Pid 7 on node-a100-{} device {} [0x1b] NVIDIA H200"
    return "\n".join(line.format(rank, rank // gpus, rank % gpus) for rank in range(servers * gpus))


def compare(sluice, log, *arguments):
    result = sluice.call("busbw", "--compare", sluice.scenario(log, "their.log"), *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def times_in(output):
    return {int(row[0]): float(row[5]) for row in map(str.split, output.splitlines()) if row[0].isdigit()}


@pytest.mark.parametrize("op", COLUMNS)
def test_the_log_gives_the_collective_its_ranks_and_its_sizes(sluice, op):
    scenario = sluice.scenario('server.model = "h100"\ntopology = { kind = "rail", servers = 4 }')
    output = compare(sluice, log_of(op, 8, {MIB: 90, 64 * MIB: 900}, devices_of(2, 4)), scenario)
    assert f" {op}, variant" in output and list(times_in(output)) == [MIB, 64 * MIB]
    assert re.findall(r"server(\d) device +(\d)", output) == [(server, gpu) for server in "01" for gpu in "0123"]


@pytest.mark.parametrize("op", ["all-reduce", "all-gather"])
def test_the_columns_alone_tell_the_ranks(sluice, op):
    assert compare(sluice, log_of(op, 24, {3 * MIB: 90}), "--set=server.model=a100").count("#  Rank") == 24


@pytest.fixture
def healthy(sluice):
    """What the model gives for the hardware that the log names."""
    sizes = {MIB * 4**power: 100 for power in range(5)}
    return times_in(compare(sluice, log_of("all-gather", 4, sizes, devices_of(2, 2))))


@pytest.mark.parametrize(
    "change, verdict",
    [
        (lambda size, time: 1.1 * time, "gives what its hardware should"),
        (lambda size, time: 2 * time, "From 1 MiB to 256 MiB the cluster falls short.*\n.*bandwidth"),
        (lambda size, time: time + 100, "From 1 MiB to [0-9]+ MiB the cluster falls short.*\n.*latency"),
        (lambda size, time: time * (3 if size == 16 * MIB else 1), "At 16 MiB the cluster falls short.*\n.*noise"),
        (lambda size, time: time / 2, "faster than expected"),
    ],
)
def test_it_says_where_a_cluster_falls_short(sluice, healthy, change, verdict):
    times = {size: change(size, time) for size, time in healthy.items()}
    output = compare(sluice, log_of("all-gather", 4, times, devices_of(2, 2)), "--plot=curves.svg")
    assert re.search(verdict, output)
    points = "".join(line.split("|")[1] for line in output.splitlines() if "|" in line)
    assert points.count("o") + points.count("*") == points.count("x") + points.count("*") == 5
    picture = ElementTree.parse(sluice.folder / "curves.svg")
    curves = [path.get("d") for path in picture.iter() if path.get("fill") == "none"]
    assert [curve.count(",") for curve in curves] == [5, 5]


def test_slow_links_are_no_latency_in_a_short_log(sluice, healthy):
    times = {size: 3 * time for size, time in healthy.items() if size <= 64 * MIB}
    assert "That is bandwidth" in compare(sluice, log_of("all-gather", 4, times, devices_of(2, 2)))


def test_a_fit_finds_the_constants_that_made_a_log(sluice):
    log = log_of("all-gather", 2, {1024 * 8**power: 100 for power in range(6)}, devices_of(2, 1))
    slow = times_in(compare(sluice, log, "--set=topology.host_rate=100Gbps", "--set=server.launch=40us"))
    log = log_of("all-gather", 2, slow, devices_of(2, 1))
    found = re.findall(r"--set (\S+)", compare(sluice, log, "--fit"))
    rate = next(float(each[len("topology.host_rate="):-4]) for each in found if "host_rate" in each)
    assert rate == pytest.approx(100, rel=0.15)
    assert times_in(compare(sluice, log, *(f"--set={each}" for each in found))) == pytest.approx(slow, rel=0.1)


def test_a_fit_needs_a_server_model(sluice):
    log = sluice.scenario(log_of("all-reduce", 8, {MIB: 90}), "their.log")
    result = sluice.call("busbw", "--fit", "--compare", log)
    assert result.returncode == 2 and "server.model" in result.stderr


@pytest.mark.parametrize("line", ["ls: all_gather_perf all_reduce_perf", "$ ./all_reduce_perf --help"])
def test_the_columns_outrank_a_programs_name(sluice, line):
    assert " all-gather, variant" in compare(sluice, log_of("all-gather", 4, {MIB: 90}, line))


def test_a_collective_that_sluice_lacks_is_not_compared_with_another(sluice):
    log = log_of("all-gather", 4, {MIB: 90}, "# Collective test starting: gather_perf")
    result = sluice.call("busbw", "--compare", sluice.scenario(log, "their.log"))
    assert result.returncode == 2 and "the log is of gather_perf" in result.stderr


def test_a_split_test_is_compared_by_its_groups_and_wrong_data_is_told(sluice):
    log = log_of("all-reduce", 2, {MIB: 90}, devices_of(2, 4)).replace(" 0 90.00", " 512 90.00")
    result = sluice.call("busbw", "--compare", sluice.scenario(log, "their.log"))
    assert result.stdout.count("#  Rank") == 2
    assert "its 8 devices, since the table is of 2 ranks" in result.stderr and "wrong data in 1" in result.stderr
