"""pattern = "stream" on the virtual and the live clock. A frame takes its size plus 20 B of a link."""

import csv
import json
import subprocess

import pytest

STREAM = 'topology.hosts = 3\n[[job]]\nname = "s"\npattern = "stream"\nfrom = 1\nto = 0\n'


def stream_of(sluice, keys, *arguments, more="", **settings):
    (run,) = sluice.runs(sluice.scenario(STREAM + keys + "\n" + more), *arguments, **settings)
    return run["jobs"][0]["stream"]


def captured(sluice, *fields):
    command = ["tshark", "-r", sluice.folder / "capture.pcapng", "-o", "ip.check_checksum:TRUE", "-Tfields"]
    command += ["-o", "udp.check_checksum:TRUE", *(f"-e{field}" for field in fields)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [line.split("\t") for line in lines]


@pytest.mark.parametrize("size", [78, 128, 1518, 9216])
def test_its_rate_and_latency_are_what_arithmetic_gives(sluice, size):
    stream = stream_of(sluice, f'frame_size = {size}\nrate = "25%"\ncount = 1000', switch__latency="300ns")
    assert (stream["sent"], stream["received"], stream["lost"], stream["timestamps"]) == (1000, 1000, 0, "fabric")
    assert (stream["sent_gbps"], stream["received_gbps"]) == pytest.approx((25, 25), rel=1e-4)
    expected_us = 2 * (size + 20) * 8 / 100e3 + 2 + 0.3
    assert list(stream["latency_us"].values()) == pytest.approx([expected_us] * 6, abs=1e-5)


def test_a_short_mix_arrives_at_the_rate_at_which_it_was_sent(sluice):
    stream = stream_of(sluice, "frame_size = [[9216, 2], [64, 1]]\ncount = 3")
    assert (stream["sent_gbps"], stream["received_gbps"]) == pytest.approx((100, 100))


def test_streams_into_one_port_together_get_no_more_than_its_rate(sluice):
    text = 'topology.hosts = 3\nswitch = { flow_control = "none", buffer = "300KB" }\njob.s.pattern = "stream"'
    total = sluice.runs(sluice.scenario(text))[0]["jobs"][0]["stream"]
    assert (total["sent_gbps"], total["received_gbps"]) == pytest.approx((200, 100))


def test_a_duration_ends_it_and_small_frames_have_no_latency(sluice):
    stream = stream_of(sluice, 'frame_size = "64B"\nduration = "100us"')
    assert stream["sent"] == stream["received"] == 14881  # 148.8 Mpps
    assert stream["latency_us"]["p50"] is None


def test_bursts_rest_between_them(sluice):
    scenario = sluice.scenario(STREAM + 'frame_size = 1230\ncount = 30\nburst = 10\nburst_gap = "50us"')
    (run,) = sluice.runs(scenario, "--capture=host1")
    assert run["jobs"][0]["time_us"] == pytest.approx(30 * 0.1 + 2 * 50)
    gaps_ns = [round(float(gap) * 1e9) for (gap,) in captured(sluice, "frame.time_delta")[1:]]
    assert gaps_ns == ([100] * 9 + [50100]) * 2 + [100] * 9


@pytest.mark.parametrize("ip, sizes", [("ipv4", "'imix'"), ("ipv6", "[[128, 7], [571, 4], [1519, 1]]")])
def test_tshark_reads_a_mix_of_sizes_with_its_class(sluice, ip, sizes):
    keys = f'frame_size = {sizes}\ncount = 24\npriority = 5\necn = "ect1"'
    stream_of(sluice, keys, "--capture=host0", nic__ip=ip)
    fields = ["ip.dsfield", "ip.checksum.status"] if ip == "ipv4" else ["ipv6.tclass", "udp.checksum.status"]
    rows = captured(sluice, "frame.len", "infiniband.bth.psn", *fields)
    small, middle, large = (60, 566, 1514) if ip == "ipv4" else (124, 567, 1515)
    assert sorted(int(row[0]) for row in rows) == [small] * 14 + [middle] * 8 + [large] * 2
    assert [int(row[1]) for row in rows] == list(range(24))
    assert {(int(row[2], 16), row[3]) for row in rows} == {(40 << 2 | 1, "1")}
    assert "24 good, 0 bad" in sluice.call("pcap", "stats", "capture.pcapng").stdout


@pytest.mark.parametrize(
    "fault, counts",
    [
        ('action = "drop"', {"lost": 1, "received": 99}),
        ('action = "mark"', {"marked": 1}),
        ('action = "corrupt"', {"lost": 1, "received": 99}),
        ('action = "delay"\ndelay = "2us"', {"reordered": 1}),
    ],
)
def test_it_counts_what_befalls_a_frame(sluice, fault, counts):
    more = f'[[fault]]\nlink = ["switch0", "host0"]\npacket = 50\n{fault}'
    stream = stream_of(sluice, "count = 100", more=more)
    expected = {"sent": 100, "received": 100, "lost": 0, "reordered": 0, "duplicates": 0, "marked": 0, **counts}
    assert {name: stream[name] for name in expected} == expected


def test_an_overload_loses_the_excess_unless_pauses_hold_it_back(sluice):
    scenario = sluice.scenario(STREAM.replace("from = 1", 'from = "1-2"') + 'rate = "75%"\nduration = "10ms"')
    (lossy,) = sluice.runs(scenario, job__s__priority=0, switch__queue_limit="50KB")
    assert lossy["jobs"][0]["stream"]["loss_share"] == pytest.approx(1 / 3, abs=0.002)
    assert lossy["jobs"][0]["stream"]["lost"] == lossy["totals"]["drops"]
    (paused,) = sluice.runs(scenario, "--out=out", switch__buffer="1MB")
    assert paused["jobs"][0]["stream"]["lost"] == 0
    for stream in paused["jobs"][0]["streams"]:
        assert stream["received_gbps"] == pytest.approx(50, rel=0.01)
        assert sum(each["frames"] for each in stream["histogram"]) == stream["received"]
    with open(sluice.folder / "out" / "streams.csv") as table:
        assert [(row["from_host"], row["lost"]) for row in csv.DictReader(table)] == [("1", "0"), ("2", "0")]


def test_it_ends_on_time_in_a_storm_and_behind_a_dead_link(sluice):
    dead = stream_of(sluice, "count = 100", more='[[event]]\nlink = ["host0", "switch0"]\nloss = 1')
    assert (dead["lost"], dead["latency_us"]["max"]) == (100, None)
    scenario = STREAM + 'duration = "2ms"\n[[event]]\nstorm = "host0"\nduration = "5ms"'
    (run,) = sluice.runs(sluice.scenario(scenario), switch__buffer="1MB")
    assert (run["jobs"][0]["time_us"], run["jobs"][0]["stream"]["lost"]) == (2000, 0)


def test_frames_under_way_at_the_limit_are_not_lost(sluice):
    stream = stream_of(sluice, 'duration = "1s"', status=1, run__limit="100us")
    assert stream["sent"] > stream["received"] > 0 == stream["lost"]


def test_it_shares_a_host_with_a_queue_pair_on_any_number_of_cores(sluice):
    beside = '[[job]]\npattern = "flows"\nfrom = 1\nto = 2\nsize = "5MB"'
    scenario = sluice.scenario(STREAM + f'rate = "40%"\nduration = "2ms"\n{beside}')
    (one,), (two,) = sluice.runs(scenario), sluice.runs(scenario, "--cores=2")
    assert one["jobs"] == two["jobs"]
    assert one["jobs"][0]["stream"]["sent_gbps"] == pytest.approx(40, rel=0.001)
    assert one["jobs"][1]["goodput_gbps"] == pytest.approx(60 * 4096 / (4096 + 82), rel=0.02)


def test_the_live_clock_waits_for_its_last_frames(sluice):
    stream = stream_of(sluice, 'rate = "1Gbps"\ncount = 500', "--live")
    assert (stream["received"], stream["lost"], stream["timestamps"]) == (500, 0, "fabric")


def test_an_expectation_can_name_its_figures(sluice):
    scenario = sluice.scenario(STREAM + 'count = 10\n[[expect]]\nfigure = "job.s.stream.received"\nequals = 10')
    assert json.loads(sluice.call("run", scenario, "--json").stdout)["expectations"][0]["holds"]


@pytest.mark.parametrize(
    "keys, message",
    [
        ('rate = "200Gbps"', "link carries only 100Gbps"),
        ('rate = "101%"', "0.01% to 100%"),
        ("frame_size = 63", "64 to 9216"),
        ("frame_size = []", "1 to 64 sizes"),
        ("frame_size = [[64, 1, 2]]", "[size, weight] pairs"),
        ('frame_size = 64\nnic.ip = "ipv6"', "at least 82 B"),
        ("verify = true", "only zeros"),
        ('count = 1000000000000\nrate = "1Mbps"', "over 24 hours"),
    ],
)
def test_bad_keys_are_named(sluice, keys, message):
    result = sluice.call("run", sluice.scenario(STREAM + keys))
    assert result.returncode == 2 and message in result.stderr, result.stderr
