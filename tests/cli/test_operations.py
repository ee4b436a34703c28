"""`operation = "read"` and `"send"`, with tshark as the second opinion."""

import pytest

from test_pcap import stats, tshark

FLOW = 'topology.hosts = 2\nnic.mtu = 1024\njob.f = { pattern = "flows", size = "2501B", verify = true }\n'
INCAST = 'topology.hosts = 5\njob.f = { pattern = "flows", size = "1GB", operation = "read" }\n'
FIELDS = ["ip.src", "infiniband.bth.opcode", "infiniband.bth.psn", "infiniband.reth.dmalen", "frame.len"]
SOURCE, SINK = "10.0.0.2", "10.0.0.1"


def frames_of(sluice, operation):
    """What the hosts send: by whom, the opcode, the PSN, a RETH's length, and the frame's."""
    (run,) = sluice.runs(sluice.scenario(FLOW), "--capture", "all", job__f__operation=operation)
    assert run["jobs"][0]["wrong"] == 0
    capture = sluice.folder / "capture.pcapng"
    assert tshark(capture, FIELDS, "-Y", "_ws.malformed || _ws.expert") == []
    rows = tshark(capture, FIELDS, "-Y", 'frame.interface_name contains ">switch0"')
    return [(row[0], *(int(field or -1) for field in row[1:])) for row in rows]


def test_tshark_reads_a_send(sluice):
    # A frame has 58 B besides its payload, its pad and 4 B of immediate data or AETH.
    assert frames_of(sluice, "send") == [
        (SOURCE, 0x00, 0, -1, 58 + 1024),
        (SOURCE, 0x01, 1, -1, 58 + 1024),
        (SOURCE, 0x03, 2, -1, 58 + 4 + 453 + 3),
        (SINK, 0x11, 2, -1, 58 + 4),
    ]


def test_tshark_reads_a_read(sluice):
    assert frames_of(sluice, "read") == [
        (SOURCE, 0x04, 0, -1, 58 + 24),
        (SINK, 0x0C, 0, 2501, 58 + 16),
        (SINK, 0x11, 0, -1, 58 + 4),
        (SOURCE, 0x0D, 0, -1, 58 + 4 + 1024),
        (SOURCE, 0x0E, 1, -1, 58 + 1024),
        (SOURCE, 0x0F, 2, -1, 58 + 4 + 453 + 3),
        (SINK, 0x04, 3, -1, 58 + 24),
        (SOURCE, 0x11, 3, -1, 58 + 4),
    ]
    counts = stats(sluice, "capture.pcapng")
    assert (counts["icrc"]["good"], counts["gaps"], counts["retransmissions"]) == (16, 0, 0)


@pytest.mark.parametrize(
    "host, packet, resent, timeouts",
    [(1, 1, 1, 1), (0, 1, 1, 1), (1, 2, 1 + 3, 0), (1, 3, 1 + 2, 0), (1, 4, 1 + 1, 1), (0, 2, 1, 1)],
    ids=["offer", "request", "first-response", "middle-response", "last-response", "release"],
)
def test_a_read_recovers_from_the_loss_of_any_packet(sluice, host, packet, resent, timeouts):
    fault = f'fault = [{{ link = ["host{host}", "switch0"], action = "drop", packet = {packet} }}]'
    (run,) = sluice.runs(sluice.scenario(FLOW + fault), "--capture", "all", job__f__operation="read")
    totals = run["totals"]
    assert (run["jobs"][0]["wrong"], totals["drops"], totals["bytes_delivered"]) == (0, 1, 2501)
    assert (totals["retransmits"], totals["timeouts"]) == (resent, timeouts)
    sent = [each for each in stats(sluice, "capture.pcapng")["queue_pairs"] if each["interface_name"][0] == "h"]
    assert [sum(each[name] for each in sent) for name in ("retransmissions", "messages", "gaps")] == [resent, 3, 0]


def test_dcqcn_slows_the_sources_of_a_read_incast(sluice):
    scenario = sluice.scenario(INCAST + 'run = { warm_up = "10ms", limit = "20ms" }')
    (slowed,), (free,) = (sluice.runs(scenario, status=1, nic__cc=cc) for cc in ("dcqcn", "none"))
    assert slowed["totals"]["cnps_handled"] > 0 == slowed["totals"]["timeouts"]
    assert slowed["totals"]["pauses"] < free["totals"]["pauses"] / 10
    assert free["jobs"][0]["steady_gbps"] == pytest.approx(100 * 4096 / (4096 + 82), rel=0.01)


@pytest.mark.parametrize("operation", ["read", "send"])
def test_an_all_reduce_is_right_on_the_live_clock(sluice, operation):
    scenario = sluice.scenario('topology.hosts = 3\njob.c = { size = "300KB", verify = true }')
    (run,) = sluice.runs(scenario, "--dilate", "100", job__c__operation=operation)
    assert (run["jobs"][0]["wrong"], run["totals"]["bytes_delivered"]) == (0, 4 * 300_000)


def test_a_source_that_is_cut_off_fails_the_read_with_one_line(sluice):
    cut = 'event = [{ link = ["host1", "switch0"], state = "down", at = "100us" }]'
    (run,) = sluice.runs(sluice.scenario(INCAST + cut), status=1, job__f__from=1)
    assert run["reason"] == 'in job "f", the queue pair from host0 to host1 failed: no answer after 7 retries'


@pytest.mark.parametrize(
    "operation, settings, reason",
    [
        ("read", ["nic.transport=mrc"], '"mrc" has no READ: its specification has only WRITE'),
        ("send", ["nic.transport=rc-ooo"], '"rc-ooo" has no SEND: it places each packet by an address'),
        ("read", ["nic.cc=swift"], 'nothing acknowledges READ responses, and nic.cc = "swift" steers by ACKs'),
        ("read", ["nic.paths=reps"], 'nic.paths = "reps" steers by ACKs'),
        ("read", ["nic.window=1MB", "nic.window_follows_rate=true"], "turn nic.window_follows_rate off"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(sluice, operation, settings, reason):
    options = [f"--set={setting}" for setting in (f"job.f.operation={operation}", *settings)]
    result = sluice.call("run", sluice.scenario(FLOW), *options)
    assert result.returncode == 2 and reason in result.stderr


def test_a_read_does_not_time_out_while_its_source_serves_others(sluice):
    job = f'job.f = {{ pattern = "flows", from = {[0] * 32}, to = "1-32", size = "2MB", operation = "read" }}'
    # All 4,096 requests fit in the queue, and a round of responses takes 1.4 ms.
    fan_out = f'topology.hosts = 33\nswitch = {{ lossless = [], buffer = "1MB" }}\nnic.qps = 128\n{job}'
    (run,) = sluice.runs(sluice.scenario(fan_out))
    assert (run["totals"]["drops"], run["totals"]["timeouts"]) == (0, 0)


def test_one_mark_barely_lengthens_a_reads_timeout(sluice):
    job = 'job.f = { pattern = "flows", size = "40960B", operation = "read" }'
    lost = f'topology.hosts = 2\nswitch = {{ lossless = [], buffer = "1MB" }}\n{job}\n'
    lost += '[[fault]]\nlink = ["host1", "switch0"]\npacket = 11\n'
    marked = lost + '[[fault]]\nlink = ["host1", "switch0"]\npacket = 3\naction = "mark"\n'
    (plain,), (slowed,) = sluice.runs(sluice.scenario(lost)), sluice.runs(sluice.scenario(marked))
    assert (plain["totals"]["timeouts"], slowed["totals"]["timeouts"], slowed["totals"]["cnps"]) == (1, 1, 1)
    assert slowed["jobs"][0]["time_us"] < 1.1 * plain["jobs"][0]["time_us"]
