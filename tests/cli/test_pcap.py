"""--capture and `sluice pcap`, with tshark as the second opinion."""

import json
import os
import resource
import signal
import struct
import subprocess
from pathlib import Path

import pytest

CAPTURES = Path(os.environ.get("SLUICE_TEST_DATA", "/nonexistent")) / "captures"
needs_captures = pytest.mark.skipif(not CAPTURES.is_dir(), reason="SLUICE_TEST_DATA has no captures")

BUSY = """topology.hosts = 4
switch = { buffer = "300KB", ecn = { kmin = "5KB", kmax = "40KB" } }
nic.mtu = 1024
job.a = { pattern = "flows", from = 1, size = "300KB" }
job.b = { pattern = "flows", from = 2, size = "300KB", verify = true, nic = { ip = "ipv6", vlan = 5 } }
job.c = { pattern = "flows", from = 3, size = "300KB" }
fault = [{ link = ["host3", "switch0"], action = "drop", packet = 20 }]
"""
FIELDS = ["infiniband.bth.opcode", "infiniband.aeth.syndrome", "ip.dsfield.ecn", "ipv6.tclass.ecn", "macc.opcode"]


def tshark(file, fields, *options):
    command = ["tshark", "-n", "-r", file, "-Tfields", *(f"-e{field}" for field in fields), *options]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return [line.split("\t") for line in output.splitlines()]


def counts_in(rows):
    return {
        "frames": len(rows),
        "roce_frames": sum(row[0] != "" for row in rows),
        "cnps": sum(row[0] == "129" for row in rows),
        "naks": sum(row[1] != "" and int(row[1]) >> 5 == 3 for row in rows),
        "ecn_ce": sum("3" in row[2:4] for row in rows),
        "pause_frames": sum(row[4] != "" for row in rows),
    }


def stats(sluice, file, *arguments, **options):
    result = sluice.call("pcap", "stats", file, "--json", *arguments, **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture
def busy(sluice):
    """The run, with every link in capture.pcapng."""
    return sluice.runs(sluice.scenario(BUSY), "--capture", "all")[0]


def test_a_capture_agrees_with_tshark_and_with_the_runs_own_counters(sluice, busy):
    counts, totals = stats(sluice, "capture.pcapng"), busy["totals"]
    assert counts_in(tshark(sluice.folder / "capture.pcapng", FIELDS)).items() <= counts.items()
    assert counts["frames"] == totals["packet_hops"] == busy["capture"]["frames"]
    assert counts["icrc"] == {"good": counts["roce_frames"], "bad": 0, "unchecked": 0}
    assert min(totals[name] for name in ("ecn_marks", "cnps", "naks", "pauses", "retransmits")) > 0
    assert [counts[name] for name in ("ecn_ce", "pauses", "pause_frames")] == [
        totals[name] for name in ("ecn_marks", "pauses", "pause_frames")
    ]
    sent = [each for each in counts["queue_pairs"] if each["interface_name"].startswith("host")]
    assert [sum(each[name] for each in sent) for name in ("cnps", "naks", "retransmissions", "messages", "gaps")] == [
        *(totals[name] for name in ("cnps", "naks", "retransmits")),
        3,
        0,
    ]
    assert (counts["gaps"], counts["late"]) == (1, 1)


def test_times_are_in_order_and_in_nanoseconds_and_pauses_add_up(sluice):
    sluice.runs(sluice.scenario(BUSY), "--capture", "host1,switch0", "--out", "out")
    rows = tshark(sluice.folder / "out/capture.pcapng", ["frame.time_epoch", "frame.interface_name"])
    # The first packet has 1024 B of payload and 98 B of overhead, at 80 ps each.
    assert rows[0] == ["0.000000089", "host1>switch0"] and {row[1] for row in rows} == {rows[0][1], "switch0>host1"}
    assert [row[0] for row in rows] == sorted(row[0] for row in rows)
    (port,) = [line for line in (sluice.folder / "out/ports.csv").read_text().splitlines() if ",host1,0," in line]
    paused = stats(sluice, "out/capture.pcapng")["priorities"][3]["paused_us"]
    assert paused == pytest.approx(float(port.split(",")[7]), abs=0.05)


def test_a_snap_length_and_a_size_limit_hold_and_are_counted(sluice):
    (run,) = sluice.runs(sluice.scenario(BUSY), "--capture", "switch0", "--snaplen", "96", "--capture-limit", "50KB")
    counts = stats(sluice, "capture.pcapng")
    assert 49_000 < (sluice.folder / "capture.pcapng").stat().st_size <= 50_000
    assert counts["frames"] + run["capture"]["over_limit"] == run["totals"]["packet_hops"]
    assert counts["icrc"]["bad"] == 0 < counts["icrc"]["unchecked"]


def test_a_live_capture_accounts_for_every_frame(sluice):
    scenario = sluice.scenario('topology.hosts = 2\njob.f = { pattern = "flows", size = "20MB" }')
    (run,) = sluice.runs(scenario, "--dilate", "10", "--capture", "all", "--snaplen", "128")
    assert stats(sluice, "capture.pcapng")["frames"] + run["capture"]["missed"] == run["totals"]["packet_hops"]


@pytest.mark.parametrize("form", ["pcapng", "pcap", "nsecpcap"])
def test_a_capture_cut_off_in_a_pipe_gives_the_results_so_far(sluice, busy, form):
    subprocess.run(["editcap", "-r", "-F", form, "capture.pcapng", "ten", "1-10"], cwd=sluice.folder, check=True)
    with subprocess.Popen(["head", "-c", "-300", sluice.folder / "ten"], stdout=subprocess.PIPE) as head:
        counts = stats(sluice, "-", stdin=head.stdout)
    assert counts["frames"] == counts["icrc"]["good"] == 9 and "is cut off at byte" in counts["warnings"][0]


def pcap(link_type, *frames, order="<"):
    records = (struct.pack(order + "4I", 1, 0, len(frame), len(frame)) + frame for frame in frames)
    return struct.pack(order + "I2H4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, link_type) + b"".join(records)


def test_other_link_layers_and_a_trailing_fcs_read_alike_and_a_wrong_bit_shows(sluice, busy):
    subprocess.run(["editcap", "-r", "-F", "pcap", "capture.pcapng", "one", "1"], cwd=sluice.folder, check=True)
    frame = (sluice.folder / "one").read_bytes()[40:]
    forms = [pcap(1, frame + b"FCS!", order=">"), pcap(113, b"\0\0" + frame), pcap(101, frame[14:])]
    forms += [pcap(276, frame[12:14] + bytes(18) + frame[14:]), pcap(1, frame[:200] + b"!" + frame[201:])]
    for index, content in enumerate(forms):
        (sluice.folder / "x").write_bytes(content)
        assert stats(sluice, "x")["icrc"] == {"good": int(index < 4), "bad": int(index == 4), "unchecked": 0}


@pytest.mark.parametrize(
    "content, expected",
    [(pcap(197), "link type 197 (ERF) is not supported"), (b"x" * 99, "neither pcap nor"), (b"", "after 0 bytes")],
    ids=["link", "text", "empty"],
)
def test_what_is_no_capture_for_sluice_is_named(sluice, content, expected):
    (sluice.folder / "x").write_bytes(content)
    result = sluice.call("pcap", "stats", "x")
    assert result.returncode == 2 and expected in result.stderr


def test_a_capture_neither_replaces_a_foreign_file_nor_leaves_half_of_one(sluice):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    arguments = ["run", sluice.scenario(BUSY), "--capture", "all", "--out", "out"]
    result = sluice.call(*arguments, preexec_fn=fill_the_disk, restore_signals=False)
    assert result.returncode == 1 and "cannot write out/" in result.stderr and "completed" in result.stdout
    names = [file.name for file in (sluice.folder / "out").iterdir()]
    assert "summary.json" in names and not [name for name in names if "capture" in name or "report" in name]
    (sluice.folder / "out/capture.pcapng").write_text("mine")
    assert sluice.call(*arguments).returncode == 2 and (sluice.folder / "out/capture.pcapng").read_text() == "mine"
    assert "no link joins those" in sluice.call("run", "s.toml", "--capture", "host0,host1").stderr


def test_a_replay_meets_the_congestion_of_another_fabric(sluice):
    flows = 'job.f = { pattern = "flows", from = "1-2", size = "400KB" }\nnic.cc = "none"'
    sluice.runs(sluice.scenario(flows), "--capture", "host1", "--capture", "host2", "--out", "first")
    fabric = sluice.scenario('topology.hosts = 3\nswitch = { buffer = "1MB", ecn = { kmin = "5KB", kmax = "9KB" } }')
    senders = ["--interface", "host1>switch0", "--interface", "host2>switch0"]
    result = sluice.call("pcap", "replay", "first/capture.pcapng", fabric, *senders, "--json", "--capture", "host0")
    (run,) = json.loads(result.stdout)["runs"]
    assert run["replay"] == {"sent": 2 * 98, "delivered": 2 * 98} and "10.0.0.3 is host2" in result.stderr
    assert run["totals"]["pauses"] > 0 == run["totals"]["drops"]
    assert run["duration_us"] == pytest.approx(2 * (400_000 + 98 * 82) * 80e-6 + 1.33, abs=0.05)
    counts = stats(sluice, "capture.pcapng")
    assert (counts["icrc"]["good"], counts["ecn_ce"]) == (2 * 98, run["totals"]["ecn_marks"])


def test_the_dissector_reads_cnps_mrc_and_telemetry(sluice):
    scenario = """topology = { hosts = 7, host_rate = "25Gbps" }
switch = { trim = true, lossless = [], ecn = { kmin = "5KB", kmax = "20KB" }, queue_limit = "40KB" }
job.m = { pattern = "flows", from = "1-3", size = "100KB", nic.transport = "mrc" }
job.h = { pattern = "flows", from = 4, to = 5, size = "10KB", nic.cc = "hpcc" }
job.d = { pattern = "flows", from = 6, size = "20KB" }"""
    (run,) = sluice.runs(sluice.scenario(scenario), "--capture", "host0", "--capture", "host5")
    fields = ["cnp.qp", "mrc.nack.reason", "mrc.retransmission", "mrc.length", "sluice_int.rate", "infiniband.bth.psn"]
    script = f"-Xlua_script:{sluice.root / 'pcap' / 'sluice.lua'}"
    rows = tshark(sluice.folder / "capture.pcapng", [*fields, "_ws.lua.error"], script)
    assert sum(row[0] != "" for row in rows) == run["totals"]["cnps"] > 0
    assert sum(row[1] == "0x02" for row in rows) == run["totals"]["trims"] == stats(sluice, "capture.pcapng")["trimmed"]
    # Since 4.2, tshark prints a flag as a word.
    assert any(row[2] in ("1", "True") and row[3] == "100000" for row in rows) and all(row[6] == "" for row in rows)
    assert [row[4:6] for row in rows if row[4]].count(["25", "2"]) == 2


@needs_captures
def test_counts_agree_with_tshark_on_other_peoples_captures(sluice):
    files = [file for file in CAPTURES.rglob("*.pcap") if "erf" not in file.name]
    with subprocess.Popen(["mergecap", "-a", "-I", "none", "-w", sluice.folder / "all", *files]):
        each = [stats(sluice, file) for file in files]
    rows = tshark(sluice.folder / "all", ["frame.interface_id", *FIELDS])
    for index, (file, counts) in enumerate(zip(files, each)):
        assert counts_in([row[1:] for row in rows if row[0] == str(index)]).items() <= counts.items(), file
        assert counts["icrc"]["bad"] == 0, file
    assert stats(sluice, "all")["icrc"]["good"] == sum(counts["icrc"]["good"] for counts in each)
    cut = stats(sluice, CAPTURES / "public/derived/write_bw_snap96.pcap")
    assert cut["icrc"] == {"good": 5, "bad": 0, "unchecked": 15}
    reads = stats(sluice, CAPTURES / "public/rxe_read_bw.pcap")
    assert (reads["messages"], reads["gaps"], reads["retransmissions"]) == (5, 0, 0)
