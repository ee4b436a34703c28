"""What `sluice ctl` clears, injects and captures in a running switch."""

import csv
import time

import pytest

from benches import cables, ctl, drops_of, findings_of, memif_cables, send_raw, tshark_rows, write_of
from test_af_packet import LEAF_SPINE


def readings(sluice):
    return [port["counters"] for port in ctl(sluice, "counters")["ports"]]


@pytest.fixture
def quiet(sluice, launch, network):
    """A switch that gets only what a test sends from its first host."""
    for _ in range(2):
        network.add_host()
    text = "topology.hosts = 2\n" + cables(*((f"net_af_packet{n},iface=sw{n}", None) for n in range(2)))
    options = ["--socket=control", "--out=out"]
    return launch("switch", sluice.scenario(text), *options, within=network.switch).wait_for("link is up", 2)


def test_clearing_restarts_counters_and_watermarks_but_not_the_results(sluice, network, quiet, until):
    def queue_up(frames):
        """They wait behind an injected pause, and then leave."""
        ctl(sluice, "inject", "pause", "switch0", "host1", "duration=100s")
        send_raw(network, network.hosts[0], frames, size=1000)
        until(lambda: readings(sluice)[1]["queue3_bytes"] == frames * 1000)
        assert readings(sluice)[0]["pg3_bytes"] == frames * 1000
        ctl(sluice, "inject", "stop")
        until(lambda: readings(sluice)[1]["queue_bytes"] == 0)
        ingress, egress = readings(sluice)
        assert (ingress["rx_prio3_packets"], egress["tx_prio3_packets"]) == (frames, frames)
        for value in (ingress["rx_prio3_bytes"], ingress["pg3_watermark_bytes"], egress["queue3_watermark_bytes"]):
            assert value == frames * 1000
        assert 0 < egress["rx_prio3_pause_duration_us"] < egress["since_clear_us"]

    queue_up(30)
    ctl(sluice, "clear")
    cleared = readings(sluice)[1]
    left = {name for name, value in cleared.items() if value}
    assert left - {"tx_lldp_frames"} == {"uptime_us", "since_clear_us", "link_up"}
    assert cleared["since_clear_us"] < cleared["uptime_us"]
    queue_up(7)
    rows = sluice.call("top", "--once", "--priorities", "--socket=control").stdout.splitlines()[1:]
    peaks = [(cells[2], cells[3], cells[7]) for cells in map(str.split, rows)]
    assert peaks == [("host0", "3", "0.0"), ("host1", "3", "7.0")]

    run = quiet.stop()
    assert (run["totals"]["packet_hops"], run["totals"]["queue_peak_bytes"]) == (37, 30_000)
    commands = [each["command"] for each in run["changes"]]
    assert commands == ["inject pause switch0 host1 duration=100s", "inject stop"] * 2
    with open(sluice.folder / "out" / "priorities.csv") as table:
        ingress, egress = (row for row in csv.DictReader(table) if row["priority"] == "3")
    assert (ingress["frames_received"], ingress["group_peak_bytes"]) == ("37", "30000")
    assert (egress["bytes_sent"], egress["queue_peak_bytes"]) == ("37000", "30000")


def test_a_capture_has_what_came_between_its_start_and_its_stop(sluice, network, quiet, until):
    def send(frames, size):
        before = readings(sluice)[1]["tx_prio3_packets"]
        send_raw(network, network.hosts[0], frames, size=size)
        until(lambda: readings(sluice)[1]["tx_prio3_packets"] == before + frames)

    def frames_in(name):
        names = ["frame.interface_name", "frame.len", "frame.cap_len", "frame.time_epoch"]
        return tshark_rows(sluice.folder / name, "!lldp", *names)

    send(3, 100)
    (sluice.folder / "elsewhere").mkdir()
    elsewhere = type(sluice)(sluice.folder / "elsewhere")
    start = "ctl --socket=../control capture start a.pcapng host1 --snaplen=64"
    assert elsewhere.call(*start.split()).returncode == 0
    began = time.time()
    send(5, 200)
    ended = time.time()
    assert "is running; stop it first" in sluice.call("ctl", "--socket=control", "capture", "start", "b.pcapng").stderr
    counts = ctl(sluice, "capture", "stop")["capture"]
    send(3, 300)
    rows = frames_in("elsewhere/a.pcapng")
    assert [row[:3] for row in rows] == [["switch0>host1", "200", "64"]] * 5
    assert all(began - 0.2 < float(row[3]) < ended + 0.2 for row in rows)
    assert (counts["frames"], counts["missed"]) == (len(tshark_rows(counts["file"], "frame", "frame.len")), 0)

    kept = (sluice.folder / "elsewhere/a.pcapng").read_bytes()
    refused = sluice.call("ctl", "--socket=control", "capture", "start", "elsewhere/a.pcapng")
    assert refused.returncode == 2 and "a.pcapng exists" in refused.stderr
    assert (sluice.folder / "elsewhere/a.pcapng").read_bytes() == kept

    ctl(sluice, "capture", "start", "b.pcapng")
    send(2, 400)
    assert drops_of(quiet.stop()) == {}  # which ends that capture too
    assert sorted(row[0] for row in frames_in("b.pcapng")) == ["host0>switch0"] * 2 + ["switch0>host1"] * 2


def test_an_injected_pause_reaches_the_neighbour_and_is_lifted(sluice, quiet, until):
    ctl(sluice, "capture", "start", "c.pcapng", "host0")
    ctl(sluice, "inject", "pause", "host0", "switch0", "priority=[1,3]", "duration=100s")
    until(lambda: readings(sluice)[0]["tx_prio1_pause"] >= 2)
    ctl(sluice, "inject", "stop")
    stopped_at = readings(sluice)[0]["uptime_us"]
    until(lambda: readings(sluice)[0]["uptime_us"] > stopped_at)
    ctl(sluice, "capture", "stop")
    names = ["macc.cbfc.enbv", "macc.cbfc.pause_time.c1", "macc.cbfc.pause_time.c3"]
    *pauses, last = tshark_rows(sluice.folder / "c.pcapng", "macc", *names)
    assert set(map(tuple, pauses)) == {("0x000a", "65535", "65535")} and last == ["0x000a", "0", "0"]


def test_injected_drops_and_marks_reach_the_nics_while_two_captures_run_on_two_lcores(sluice, launch):
    job = 'job.w = { pattern = "flows", from = 0, to = 1, size = "200KB", verify = true }\n'
    scenario = sluice.scenario(LEAF_SPINE + job + 'live.timeout_floor = "500ms"\n' + memif_cables())
    switch = launch("switch", scenario, "--socket=control", "--capture=all", "--cores=2").wait_for("switching")
    commands = ["inject drop host0 leaf0 count=2", "inject mark leaf1 host1 count=3"]
    ctl(sluice, "capture", "start", "early.pcapng")
    ctl(sluice, "capture", "stop")
    ctl(sluice, "capture", "start", "own.pcapng")
    for command in commands:
        ctl(sluice, *command.split())
    assert sum(port["faults_pending"] for port in readings(sluice)) == 5
    run = launch("gen", scenario).result()
    assert (run["jobs"][0]["wrong"], run["totals"]["naks"]) == (0, 1)
    assert sum(port["faults_pending"] for port in readings(sluice)) == 0
    own = ctl(sluice, "capture", "stop")["capture"]
    switched = switch.stop()
    assert (drops_of(switched), switched["totals"]["ecn_marks"]) == ({"scripted": 2}, 3)
    assert [each["command"] for each in switched["changes"]] == commands
    assert "sluice ctl said so" in findings_of(switched, "loss")[0]
    assert own["frames"] == switched["capture"]["frames"]
    delivered = 'frame.interface_name == "leaf1>host1" && frame.len > 1000'
    rows = tshark_rows(sluice.folder / "own.pcapng", delivered, "infiniband.bth.psn", "ip.dsfield.ecn")
    assert rows[:4] == [["2", "3"], ["3", "3"], ["4", "3"], ["5", "2"]]


def test_bad_requests_are_refused_and_change_nothing(sluice, launch):
    scenario = sluice.scenario(write_of("1MB", "1Gbps") + memif_cables())
    switch = launch("switch", scenario, "--socket=control").wait_for("switching")
    for words, message in [
        ("inject", "expected a fault: drop, mark"),
        ("inject dorp host0 switch0", 'did you mean "drop"'),
        ("inject drop host0", "expected the link's ends"),
        ("inject drop host0 host1", "host0 has no link to host1"),
        ("inject drop host0 switch0 count=0", "count"),
        ("inject mark host0 switch0 duration=1ms", "unknown key"),
        ("inject pause host0 switch0 priority=8", "from 0 to 7"),
        ("inject stop now", "takes no more words"),
        ("capture", "expected start FILE"),
        ("capture stop", "no capture that ctl started is running"),
        ("capture start x.pcapng host7", "host7"),
        ("capture start nowhere/x.pcapng", "No such file or directory"),
        ("capture start x.pcapng --capture-limit=1B", "--capture-limit"),
        ("clear all", "takes no more words"),
        ("clear --switch=switch0", "only for set"),
        ("counters --snaplen=64", "only for capture start"),
        ("neighbours", "no port is routed"),
    ]:
        result = sluice.call("ctl", "--socket=control", *words.split())
        assert result.returncode == 2 and message in result.stderr, words + result.stderr
    assert switch.stop()["changes"] == [] and not list(sluice.folder.glob("*.pcapng"))
