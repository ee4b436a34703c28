"""Ranks that meet over TCP. Emulated ranks go through the same rounds as real NICs, and need no guests."""

import contextlib
import os
import resource
import signal
import socket
import time

import pytest

from test_memif import ALL_REDUCE, scenario_with


@pytest.fixture
def rank(sluice, launch):
    """rank(N, ...) starts one of three, whose switch is running."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    scenario = scenario_with(sluice, 3, ALL_REDUCE)
    launch("switch", scenario)

    def start(number, *options):
        return launch("gen", scenario, "--meet", port, "--rank", number, *options)

    start.port = port
    return start


def errors_of(*processes):
    assert [process.child.wait(60) for process in processes] == [1] * len(processes)
    return [process.log.read_text().splitlines()[-1] for process in processes]


def test_all_report_the_whole_jobs_time_and_a_stranger_changes_nothing(rank):
    first = rank(0).wait_for("waiting for the other ranks")
    for noise in (b"GET / HTTP/1.0\r\n\r\n", b'{"hosts": "x"}\n', b'{"hosts": [], "scenario": ""}\n', b""):
        with socket.create_connection(("127.0.0.1", rank.port)) as stranger:
            stranger.sendall(noise)
    runs = [process.result() for process in (rank(2), rank(1), first)]
    assert not any(run["totals"]["drops_by_cause"]["link_down"] for run in runs)
    jobs = [run["jobs"][0] for run in runs]
    assert len({job["time_us"] for job in jobs}) == 1 and [job["wrong"] for job in jobs] == [0, 0, 0]


@pytest.mark.parametrize(
    "present, message", [((0, 1), "host2 did not come to"), ((1, 2), "did not answer within 3s")], ids=["last", "first"]
)
def test_a_rank_that_never_comes_is_named(rank, present, message):
    assert all(message in error for error in errors_of(*(rank(n, "--set=verbs.meeting_timeout=3s") for n in present)))


def test_the_wait_ends_even_if_strangers_take_every_descriptor(rank, tmp_path, monkeypatch):
    # UBSan needs a pipe to check a vptr, and takes the lack of one for a fault.
    (tmp_path / "ubsan").write_text("vptr:*\n")
    monkeypatch.setenv("UBSAN_OPTIONS", os.environ.get("UBSAN_OPTIONS", "") + f":suppressions={tmp_path}/ubsan")
    first = rank(0, "--set=verbs.meeting_timeout=3s").wait_for("waiting for the other ranks")
    resource.prlimit(first.child.pid, resource.RLIMIT_NOFILE, (64, 64))
    with contextlib.ExitStack() as strangers:
        for _ in range(70):
            strangers.enter_context(socket.create_connection(("127.0.0.1", rank.port)))
        assert "did not come to" in errors_of(first)[0]


def test_different_scenarios_are_shown_side_by_side(rank):
    for error in errors_of(rank(1), rank(0), rank(2, "--set=job.j.size=8MiB")):
        assert 'differ in [[job]]: host0 has `size = "4MiB"`, and host2 `size = "8MiB"`' in error


@pytest.mark.parametrize("victim", [0, 2])
@pytest.mark.parametrize("how, message", [(signal.SIGKILL, "ended before"), (signal.SIGSTOP, "has been silent for 3s")])
def test_a_rank_that_dies_or_freezes_ends_the_others(rank, victim, how, message):
    options = ["--set=job.j.size=100GB", "--set=verbs.meeting_timeout=3s", "--set=nic.retry_limit=100"]
    ranks = [rank(number, *options) for number in range(3)]
    for process in ranks:
        process.wait_for("the jobs start")
    time.sleep(0.5)
    ranks.pop(victim).child.send_signal(how)
    for run in (process.result(status=1) for process in ranks):
        assert run["status"] == "failed" and run["reason"].startswith(f"host{victim}") and message in run["reason"]


def test_a_missing_device_is_told_to_all(rank):
    others = [rank(number).wait_for("waiting for the other ranks") for number in (0, 1)]
    assert rank(2, "--verbs=nowhere0").child.wait(60) == 2
    assert all('host2 gave up: there is no RDMA device "nowhere0"' in error for error in errors_of(*others))


@pytest.mark.parametrize(
    "options, message",
    [
        (["--verbs=x"], "--verbs requires --meet"),
        (["--verbs=x", "--meet=1"], "give --rank N"),
        (["--verbs=x", "--meet=1", "--rank=3"], "since the jobs have 3 hosts"),
        (["--verbs=x", "--meet=1", "--hosts=0-1"], "--verbs runs one host"),
        (["--verbs=x", "--meet=127.0.0.1", "--rank=1"], "--meet 127.0.0.1:"),
    ],
)
def test_bad_options_get_one_line(sluice, options, message):
    result = sluice.call("gen", scenario_with(sluice, 3, ALL_REDUCE), *options)
    assert result.returncode == 2 and message in result.stderr and result.stderr.count("\n") == 1
