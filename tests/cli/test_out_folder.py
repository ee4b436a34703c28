"""The folder of --out holds one run or one sweep, and a sweep reuses only the points of the same experiment."""

import csv
import resource
import shutil
import signal
import time
import zlib

import pytest

SMALL = 'topology.hosts = 3\njob.f = { pattern = "flows", size = "1MB" }\n'
REPLAY = 'topology.hosts = 2\njob.t = { pattern = "trace", file = "t.csv" }\n'
EXTRAS = ["--set=run.sample=10us", "--capture=host0"]


def files_in(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def write_flow(sluice, size, name="t.csv"):
    (sluice.folder / name).write_text(f"from,to,size\n0,1,{size}\n")


def sweep_times(sluice, *options):
    result = sluice.call("sweep", "s.toml", "--out=o", *options)
    assert result.returncode == 0, result.stderr
    with open(sluice.folder / "o" / "sweep.csv", newline="") as file:
        return [float(row["job.t.time_us"]) for row in csv.DictReader(file)], result.stderr


@pytest.mark.parametrize("first", [["run", *EXTRAS], ["sweep", "--seeds=2"]])
@pytest.mark.parametrize("second", [["run"], ["sweep", "--seeds=1", "--set=nic.mtu=1024"]])
def test_nothing_stays_of_what_came_before(sluice, first, second):
    for (name, *options), out in ((first, "o"), (second, "o"), (second, "fresh")):
        assert sluice.call(name, sluice.scenario(SMALL), *options, "--out", out).returncode == 0
    assert files_in(sluice.folder / "o").keys() == files_in(sluice.folder / "fresh").keys()


def test_a_users_files_stay_and_so_does_whatever_is_outside(sluice):
    sluice.runs(sluice.scenario(SMALL), "--out=o", *EXTRAS)
    out = sluice.folder / "o"
    for name in ("notes.txt", "traces.csv"):
        (out / name).write_text("mine")
    with open(out / ".sluice-files", "a") as manifest:
        manifest.write(f"../s.toml {zlib.crc32(SMALL.encode())}\n")
    assert "o/traces.csv is from an earlier run" in sluice.call("run", "s.toml", "--out=o").stderr
    assert (out / "notes.txt").read_text() == (out / "traces.csv").read_text() == "mine"
    assert (sluice.folder / "s.toml").exists() and not (out / "fairness.csv").exists()


def test_a_capture_without_out_removes_nothing(sluice):
    sluice.runs(sluice.scenario(SMALL), "--out=.")
    sluice.runs("s.toml", "--capture=host0")
    assert (sluice.folder / "summary.json").exists()


def test_an_input_in_the_folder_is_neither_removed_nor_replaced(sluice):
    sluice.runs(sluice.scenario(SMALL), "--out=o", *EXTRAS)
    before = files_in(sluice.folder / "o")
    replay = ["pcap", "replay", "o/capture.pcapng", "s.toml", "--out=o"]
    trace = ["s.toml", "--set=job.t={pattern='trace',file='./o/flows.csv'}", "--out=o"]
    for command in (["run", *trace], [*replay, "--capture=host0"]):
        result = sluice.call(*command)
        assert result.returncode == 2 and "would replace it" in result.stderr
    assert files_in(sluice.folder / "o") == before
    shutil.copytree(sluice.folder / "o", sluice.folder / "p")
    assert sluice.call(*replay).returncode == 0
    assert (sluice.folder / "o" / "capture.pcapng").read_bytes() == before["capture.pcapng"]
    more = "--set=job.t={pattern='trace',file='p/flows.csv'}"
    assert sluice.call("sweep", "p/scenario.toml", more, "--seeds=1", "--out=p").returncode == 0
    after = files_in(sluice.folder / "p")
    assert [after.get(name) for name in ("scenario.toml", "flows.csv", "jobs.csv")] == [
        before["scenario.toml"], before["flows.csv"], None
    ]


def test_a_run_that_is_refused_or_killed_or_fills_the_disk_costs_no_earlier_results(sluice):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    sluice.runs(sluice.scenario(SMALL), "--out=o", *EXTRAS)
    before = files_in(sluice.folder / "o")
    assert sluice.call("run", "/dev/null", "--out=o").returncode == 2
    with sluice.start("run", "s.toml", "--out=o", "--set=job.f.size=2GB", "--set=nic.mtu=64") as process:
        process.stderr.readline()
        process.kill()
    full = {"preexec_fn": fill_the_disk, "restore_signals": False}
    assert "cannot write" in sluice.call("run", "s.toml", "--out=o", "--set=seed=2", **full).stderr
    assert files_in(sluice.folder / "o") == before


def test_a_changed_trace_runs_the_points_anew(sluice):
    sluice.scenario(REPLAY)
    for size, to_run in ((1_000_000, 1), (10_000_000, 1), (10_000_000, 0)):
        write_flow(sluice, size)
        times, log = sweep_times(sluice, "--vary=nic.mtu=4096")
        # With 82 B of headers on each 4,096, and 4.4 us there and back.
        assert times == [pytest.approx(size * 8e-5 * 4178 / 4096 + 4.4, rel=0.002)]
        assert f"{to_run} of 1 points to run" in log and len(list(sluice.folder.glob("o/points/*.json"))) == 1


def test_of_varied_traces_only_the_changed_one_runs_anew(sluice):
    sluice.scenario(REPLAY)
    write_flow(sluice, 1_000_000, "a.csv")
    for size, to_run in ((1_000_000, 2), (2_000_000, 1)):
        write_flow(sluice, size, "b.csv")
        (first, second), log = sweep_times(sluice, "--vary=job.t.file=a.csv,b.csv")
        assert second - first == pytest.approx((size - 1e6) * 8e-5 * 4178 / 4096, abs=0.1)
        assert f"{to_run} of 2 points to run" in log


def test_every_file_of_a_chakra_trace_counts_and_so_does_a_new_one(sluice):
    def write_rank(rank, microseconds):
        # Empty metadata, and then one node: id 1, of type compute, with its duration.
        node = bytes([0x08, 1, 0x18, 4, 0x38, microseconds])
        (sluice.folder / f"job.{rank}.et").write_bytes(bytes([0, len(node)]) + node)

    sluice.scenario('job.t = { pattern = "trace", file = "job.0.et" }')
    write_rank(0, 10)
    for rank, microseconds in ((1, 20), (1, 30), (2, 40)):
        write_rank(rank, microseconds)
        assert sweep_times(sluice, "--seeds=1")[0] == [microseconds]


def test_another_build_of_the_program_runs_the_points_anew(sluice):
    sluice.scenario(REPLAY)
    write_flow(sluice, 1000)
    sweep_times(sluice, "--seeds=1")
    sluice.binary = shutil.copy(sluice.binary, sluice.folder / "sluice")
    assert "0 of 1 points to run" in sweep_times(sluice, "--seeds=1")[1]
    with open(sluice.binary, "ab") as program:
        program.write(b"\0")
    assert "1 of 1 points to run" in sweep_times(sluice, "--seeds=1")[1]


def test_a_sweep_stops_if_a_trace_changes_under_it(sluice):
    write_flow(sluice, 1000)
    with sluice.start("sweep", sluice.scenario(REPLAY), "--out=o", "--seeds=1000", "--jobs=1") as process:
        while not list(sluice.folder.glob("o/points/*.json")) and process.poll() is None:
            time.sleep(0.005)
        write_flow(sluice, 2000)
        assert "t.csv has changed during the sweep" in process.communicate(timeout=60)[1] and process.returncode == 1
