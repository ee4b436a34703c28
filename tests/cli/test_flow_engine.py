"""--engine flow. Times come from arithmetic, or from the packet engine."""

import csv

import pytest

# In us: 100 MB at 100G, with 82 B of headers, preamble and gap for each 4,096 B.
ALONE = 8000 * (4096 + 82) / 4096
NO_CC = 'nic.cc = "none"\n'
STAR = "topology.hosts = 6\n" + NO_CC
LEAVES = 'topology = { kind = "leaf-spine", leaves = 4, hosts_per_leaf = 4, spines = 4 }\n'
SPRAY = 'switch.balance = "spray"\nnic.transport = "rc-ooo"\n'


def flows(name, senders, to=0, size="100MB", more=""):
    return f'job.{name} = {{ pattern = "flows", from = "{senders}", to = "{to}", size = "{size}"{more} }}\n'


def run_of(sluice, text, engine="flow", **settings):
    return sluice.runs(sluice.scenario(text), "--no-try", "--engine", engine, **settings)[0]


def times(sluice, text, engine="flow", **settings):
    return [job["time_us"] for job in run_of(sluice, text, engine, **settings)["jobs"]]


@pytest.mark.parametrize(
    "text, expected",
    [
        (STAR + flows("a", 1, size="10MB"), [820.37]),
        (STAR + flows("a", "1-4"), [4 * ALONE]),
        (STAR + flows("a", 1) + flows("b", 2, size="50MB"), [1.5 * ALONE, ALONE]),
        # Half of it goes before the link slows down to a quarter.
        (
            STAR + flows("a", 1)
            + f'event = [{{ at = "{ALONE / 2:.0f}us", link = ["host1", "switch0"], rate = "25Gbps" }}]',
            [2.5 * ALONE],
        ),
        # 16 KiB for each round trip: four cables, and two frames and two ACKs to store and forward.
        (STAR + 'nic.window = "16KiB"\nnic.ack_every = 1\n' + flows("a", 1), [1e8 / 16384 * (4 + 0.668 + 0.014)]),
        (LEAVES.replace("spines = 4", "spines = 2") + SPRAY + NO_CC + flows("a", "0-3", "4-7"), [2 * ALONE]),
    ],
    ids=["alone", "incast", "unequal", "event", "window", "spray"],
)
def test_times_follow_from_arithmetic(sluice, text, expected):
    assert times(sluice, text) == pytest.approx(expected, rel=0.01)


def test_a_controller_keeps_to_its_target_utilisation(sluice):
    (time,) = times(sluice, STAR + flows("a", "1-2"), nic__cc="hpcc", cc__hpcc__target=0.8)
    assert time == pytest.approx(2 * ALONE / 0.8, rel=0.04)


@pytest.mark.parametrize(
    "scheduler, first", [("strict = [3, 4]", ALONE), ("weights = [1, 1, 1, 1, 3, 1, 1, 1]", ALONE / 0.75)]
)
def test_priorities_share_a_port_as_its_scheduler_says(sluice, scheduler, first):
    text = STAR + f"switch.lossless = [3, 4]\nswitch.{scheduler}\n"
    text += flows("high", 1, more=", priority = 4") + flows("low", 2, more=", priority = 3")
    assert times(sluice, text) == pytest.approx([first, 2 * ALONE], rel=0.01)


@pytest.mark.parametrize("seed", [1, 2])
def test_flows_collide_on_the_links_where_packets_do(sluice, seed):
    text = f"seed = {seed}\n" + LEAVES + 'nic.cc = "dctcp"\njob.a = { pattern = "permutation", size = "4MB" }'
    loads = []
    for engine in ("flow", "packet"):
        sluice.runs(sluice.scenario(text), "--no-try", "--engine", engine, "--out", engine)
        with open(sluice.folder / engine / "ports.csv") as ports:
            rows = list(csv.DictReader(ports))
        loads.append({(row["node"], row["port"]): round(int(row["bytes_sent"]) / 4.1e6) for row in rows})
    assert loads[0] == loads[1] and max(loads[0].values()) > 1


@pytest.mark.parametrize(
    "text",
    [
        LEAVES + 'job.a = { pattern = "all-reduce", size = "8MiB", placement = "scatter" }',
        LEAVES + SPRAY + 'job.a = { pattern = "all-to-all", size = "4MiB" }',
        LEAVES + 'job.a = { pattern = "training", size = "4MiB", forward = "1ms", backward = "1ms", iterations = 3 }',
        # Its few pieces in flight keep the queues below the ECN thresholds, where long flows would be slowed.
        'topology = { kind = "leaf-spine", leaves = 16, hosts_per_leaf = 8, spines = 2, host_rate = "400Gbps" }\n'
        'job.a = { pattern = "all-reduce", size = "8MiB", placement = "random" }',
        'server.model = "h100"\ntopology = { kind = "rail", servers = 2 }\njob.a.size = "64MiB"',
        LEAVES + 'switch.balance = "weighted"\nnic.cc = "dctcp"\njob.a = { pattern = "permutation", size = "8MB" }\n'
        'event = [{ link = ["leaf0", "spine0"], rate = "25Gbps" }]',
        'topology = { hosts = 8, gpus_per_server = 8 }\njob = [{ size = "64MiB" }, { size = "64MiB" }]',
        'preset = "infiniband"\n'
        + flows("a", "1-3", size="40MB")
        + 'job.b = { hosts = "0,4,5,6", size = "256KiB", iterations = 10, start = "1ms" }',
        flows("a", 1, size="200MB")
        + 'event = [{ at = "200us", link = ["host0", "switch0"], rate = "10Gbps", duration = "200us" }]',
        'preset = "infiniband"\ntopology = { kind = "leaf-spine", delay = "5us" }\n'
        'node.leaf1.switch.lane_buffer = "16KiB"\njob.a.size = "8MiB"',
    ],
    ids=["ring", "all-to-all", "training", "pieces", "NCCL", "slow link", "NVLink", "queue", "dip", "credits"],
)
def test_it_is_near_the_packet_engine(sluice, text):
    assert times(sluice, text) == pytest.approx(times(sluice, text, "packet"), rel=0.1)


@pytest.mark.parametrize(
    "text",
    [
        'topology = { kind = "leaf-spine", leaves = 9, hosts_per_leaf = 8, spines = 4 }\njob.a.size = "12MiB"',
        'topology.hosts = 70\njob.a = { size = "15MB", skew = 0.5 }',
        'server.model = "h100"\ntopology = { kind = "rail", servers = 5 }\njob.a.size = "50000004B"',
    ],
    ids=["ECMP", "uneven", "NCCL"],
)
def test_a_wide_all_to_all_runs_as_a_whole(sluice, text):
    flow, packet = (run_of(sluice, text, engine, job__a__pattern="all-to-all") for engine in ("flow", "packet"))
    flow, packet = flow["jobs"][0], packet["jobs"][0]
    assert flow["time_us"] == pytest.approx(packet["time_us"], rel=0.05)
    assert flow["fabric_bytes"] == packet["fabric_bytes"] and flow["fct_us"]["max"] is None


@pytest.mark.parametrize(
    "jobs",
    [
        'job.a.size = "16MiB"\n' + flows("b", 1, size="400MB"),
        'job.a = { hosts = "0-3", size = "256MiB" }\n' + flows("b", "4-7", size="200MB"),
        'job.a = { pattern = "all-to-all", size = "256MiB" }\nserver.model = "h100"\n'
        + flows("b", 1, size="400MB", more=', start = "50us"'),
        'job.a.size = "256MiB"\n' + flows("b", 1, size="200MB", more=', start = "100us"'),
    ],
    ids=["out of a GPU", "into one", "behind an all-to-all", "behind a ring"],
)
def test_a_collective_waits_for_long_messages_on_a_servers_link(sluice, jobs):
    text = "topology = { hosts = 8, gpus_per_server = 8 }\n" + jobs
    (collective, message), packet = run_of(sluice, text)["jobs"], times(sluice, text, "packet")
    assert collective["time_us"] == pytest.approx(packet[0], rel=0.05)
    assert message["time_us"] == pytest.approx(packet[1], rel=message["likely_error"])


def test_repeated_broadcasts_overlap_less_where_channels_differ_in_order(sluice):
    text = 'server.model = "h100"\ntopology = { kind = "rail", servers = 4, hosts_per_leaf = 4, spines = 2 }\n'
    text += 'job.a = { pattern = "broadcast", size = "128MiB", iterations = 3 }'
    assert times(sluice, text) == pytest.approx(times(sluice, text, "packet"), rel=0.15)


def test_a_job_that_joins_settled_flows_is_slower_than_its_share(sluice):
    text = 'topology.hosts = 8\nnic.cc = "dctcp"\n' + flows("a", "1-2")
    text += flows("b", "3-6", size="4MB", more=', start = "500us"')
    flow, packet = (run_of(sluice, text, engine)["jobs"][1] for engine in ("flow", "packet"))
    assert flow["time_us"] > 1.2 * 6 * ALONE * 0.04
    assert flow["time_us"] == pytest.approx(packet["time_us"], rel=flow["likely_error"])


def test_flows_that_join_others_under_dcqcn_widen_the_likely_error(sluice):
    def job_of(starts, engine):
        rows = ", ".join(f'[{host + 1}, 0, "200MB", "{start}us"]' for host, start in enumerate(starts))
        text = 'topology = { hosts = 5, host_rate = "400Gbps", delay = "6us" }\n'
        return run_of(sluice, text + f'job.a = {{ pattern = "flow-list", flows = [{rows}] }}', engine)["jobs"][0]

    flow, packet = (job_of([0, 700, 1400, 2100], engine) for engine in ("flow", "packet"))
    assert flow["likely_error"] > 0.05 + job_of([0] * 4, "flow")["likely_error"]
    assert flow["time_us"] == pytest.approx(packet["time_us"], rel=flow["likely_error"])


def test_a_job_whose_rival_stays_on_ends_with_its_unluckiest_flow(sluice):
    """Equal shares would move its 10 MB, and 1 MB of the rival's, in 3.6 ms at 25G."""
    scenario = sluice.root / "examples" / "powertcp.toml"
    flow, packet = (
        sluice.runs(scenario, "--variant", "hpcc", "--no-try", "--engine", engine)[0]["jobs"][1]
        for engine in ("flow", "packet")
    )
    assert packet["time_us"] > 1.3 * 3600
    assert flow["time_us"] == pytest.approx(packet["time_us"], rel=flow["likely_error"])


@pytest.mark.parametrize("size, operation", [("1B", "read"), ("688B", "send"), ("2GB", "write")])
def test_no_flow_ends_before_its_ideal_at_a_rate_that_needs_rounding(sluice, size, operation):
    text = 'topology = { kind = "fat-tree", host_rate = "137Gbps" }\n' + NO_CC
    (job,) = run_of(sluice, text + flows("a", 7, size=size, more=f', operation = "{operation}"'))["jobs"]
    assert job["ideal_us"] <= job["time_us"] < 1.001 * job["ideal_us"]


def test_a_change_of_ecn_thresholds_shows(sluice):
    text = 'topology.hosts = 5\nswitch.buffer = "8MiB"\n' + flows("a", "1-4")
    low = {"switch__ecn__kmin": "5KB", "switch__ecn__kmax": "10KB", "switch__ecn__pmax": 1}
    usual, marked = (run_of(sluice, text, **settings)["jobs"][0] for settings in ({}, low))
    assert marked["time_us"] > 1.2 * usual["time_us"] and marked["packet_share"] > 0.9
    assert [marked["time_us"]] == pytest.approx(times(sluice, text, "packet", **low), rel=0.1)


@pytest.mark.parametrize(
    "text, reason",
    [
        (STAR + "topology.loss = 0.001\n" + flows("a", 1), "loses frames"),
        (LEAVES + 'switch.balance = "spray-random"\n' + flows("a", 4), "spraying reorders packets"),
        (LEAVES + 'switch.balance = "flowlet"\n' + flows("a", 4), "the timing of packets"),
        (STAR + 'switch.flow_control = "none"\n' + flows("a", "1-5"), "would drop packets"),
        (STAR + 'switch = { flow_control = "none", buffer = "4GB" }\n' + flows("a", "1-5", size="9GB"), "it drops"),
        (STAR + flows("a", 1) + 'event = [{ at = "1ms", link = ["host1", "switch0"], state = "down" }]', "stays down"),
        (STAR + flows("a", 1) + flows("b", 2, more=', nic.cc = "timely"'), "another controller"),
        (STAR + flows("a", "1-2") + 'node.host2.nic.cc = "swift"', "another controller"),
        (STAR + flows("a", 1, more=', nic.window = "1MB"') + flows("b", 2, more=', nic.window = "64KB"'), "unequally"),
        ('switch = { flow_control = "none", queue_limit = "32KB" }\n' + flows("a", "1-3", size="40KB"), "would drop"),
        ('switch.flow_control = "none"\nnode.host0.nic.receive_rate = "10Gbps"\n' + flows("a", 1), "would drop"),
        ('nic.max_reads = 1\njob.a = { size = "8MiB", chunk = "32KiB", operation = "read" }', "nic.max_reads"),
        (STAR + flows("a", "1-4", size="20KB") + flows("b", 5, size="8KB"), "so short"),
        # Its last packets are on the cable, and nothing follows to show that they are lost.
        (
            STAR + flows("a", 1, size="8KB")
            + 'event = [{ at = "1us", link = ["host1", "switch0"], state = "down", duration = "5us" }]',
            "dead link",
        ),
        (STAR + 'job.a = { pattern = "all-reduce", size = "1MB", verify = true }', "verify needs real data"),
    ],
)
def test_what_it_would_get_wrong_is_refused_without_figures(sluice, text, reason):
    (run,) = sluice.runs(sluice.scenario(text), "--engine", "flow", status=2)
    assert run["status"] == "refused" and reason in run["reason"]
    assert not any(job["time_us"] for job in run["jobs"])


@pytest.mark.parametrize(
    "lesson, variant, reason",
    [
        ("victim-flow", "pfc", "pauses ports that other flows need"),
        ("parking-lot", "pfc", "unequally"),
        ("deadlock", "clockwise", "packet engine"),
    ],
)
def test_pauses_that_spread_are_refused(sluice, lesson, variant, reason):
    scenario = sluice.root / "lessons" / f"{lesson}.toml"
    (run,) = sluice.runs(scenario, "--variant", variant, "--engine", "flow", status=2)
    assert reason in run["reason"]


def test_it_has_the_same_fields_with_null_for_what_it_cannot_know(sluice):
    flow, packet = (run_of(sluice, STAR + flows("a", 1, size="10MB"), engine) for engine in ("flow", "packet"))
    assert flow.keys() == packet.keys() and flow["jobs"][0].keys() == packet["jobs"][0].keys()
    assert (flow["engine"], packet["engine"]) == ("flow", "packet")
    assert flow["totals"]["ecn_marks"] is flow["totals"]["pauses"] is packet["jobs"][0]["likely_error"] is None
    assert flow["jobs"][0]["packet_share"] == 0 and flow["jobs"][0]["fabric_bytes"] == 10_000_000


def test_it_claims_nothing_about_what_it_does_not_look_for(sluice):
    scenario = sluice.scenario(STAR + flows("a", 1) + 'expect = [{ figure = "finding.head-of-line", at_most = 0 }]')
    assert sluice.call("run", scenario).returncode == 0
    assert sluice.call("run", scenario, "--engine", "flow").returncode == 1


def test_a_refusal_leaves_earlier_results_as_they_were(sluice):
    scenario = sluice.scenario(STAR + flows("a", 1))
    sluice.runs(scenario, "--engine", "flow", "--out", "out")
    before = (sluice.folder / "out" / "summary.json").read_text()
    sluice.runs(scenario, "--engine", "flow", "--out", "out", status=2, topology__loss=0.01)
    assert (sluice.folder / "out" / "summary.json").read_text() == before


def test_a_side_run_that_is_refused_says_so(sluice):
    """Beside a slower job on its NIC, it is long enough for a timeout not to matter."""
    text = """topology = { kind = "leaf-spine", leaves = 2, spines = 2, hosts_per_leaf = 4, reroute_delay = "10us" }
nic = { timeout = "150us", cc = "hpcc" }
run.alone = true
job.a = { hosts = "0,4", size = "16MiB" }
job.b = { pattern = "flow-list", flows = [[0, 1, "40MB"], [0, 2, "40MB"], [0, 3, "40MB"], [0, 1, "40MB"]] }
event = [{ at = "100us", link = ["leaf0", "spine0"], state = "down" }]"""
    (run,) = sluice.runs(sluice.scenario(text), "--engine", "flow", status=2)
    assert 'with job "a" alone' in run["reason"] and run["jobs"][0]["alone"] is None


def test_advice_that_it_cannot_try_is_not_offered(sluice):
    """With a faster fabric, job a would fill the port that it shares with another controller."""
    text = 'topology = { kind = "dumbbell", hosts = 8, fabric_rate = "25Gbps" }\n' + flows("a", "4-5", "0-1", "10MB")
    text += flows("b", 2, size="20MB", more=', nic = { cc = "dctcp", window = "32KB" }')
    (run,) = sluice.runs(sluice.scenario(text), "--engine", "flow", "--try")
    texts = [trial["text"] for finding in run["findings"] for trial in finding["trials"] if not trial["helps"]]
    assert any(text.startswith("not known: this needs the packet engine") for text in texts)


def test_a_sweep_takes_it_and_goes_on_past_a_refusal(sluice):
    scenario = sluice.scenario(STAR + flows("a", "1-2"))
    sluice.call("sweep", scenario, "--engine", "flow", "--vary", "topology.loss=0,0.01", "--out", "sweep")
    with open(sluice.folder / "sweep" / "sweep.csv") as table:
        clean, lossy = csv.DictReader(table)
    assert float(clean["job.a.time_us"]) == pytest.approx(2 * ALONE, rel=0.01)
    assert (lossy["status"], lossy["job.a.time_us"]) == ("refused", "")


def test_busbw_takes_it(sluice):
    sluice.scenario("topology.hosts = 4")
    result = sluice.call("busbw", "s.toml", "--engine", "flow", "-b", "64G", "-e", "64G")
    average = float(result.stdout.split("Avg bus bandwidth")[1].split()[1])
    assert average == pytest.approx(12.5 * 8000 / ALONE, rel=0.01)
    refused = sluice.call("busbw", "s.toml", "--engine", "flow", "-c", "1")
    assert refused.returncode == 2 and "needs the packet engine" in refused.stderr


@pytest.mark.parametrize("loss, names_flow_engine", [(0, True), (0.001, False)])
def test_a_long_run_begins_with_its_wall_time(sluice, loss, names_flow_engine):
    scenario = sluice.scenario(STAR + f"topology.loss = {loss}\n" + flows("a", "1-5", size="1000GB"))
    with sluice.start("run", scenario) as process:
        line = process.stderr.readline()
        process.kill()
    assert "Expect about" in line and ("--engine flow" in line) == names_flow_engine


def test_what_stays_inside_servers_is_not_counted_as_packets(sluice):
    text = "topology = { hosts = 4, gpus_per_server = 2 }\n"
    text += flows("a", 1, size="900GB") + flows("b", 2, size="409.6GB")
    with sluice.start("run", sluice.scenario(text)) as process:
        line = next(each for each in process.stderr if "warning" not in each)
        process.kill()
    assert "with about 100 million packets left" in line
