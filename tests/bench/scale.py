"""Cores, large fabrics and tuning. Name the parts to run, or none for all."""

import os
import subprocess
import sys
import time
from statistics import median

from measuring import ROOT, SLUICE, report, run_sluice

PERMUTATION = "tests/bench/permutation.toml"


def fastest(*arguments: str, repeats: int = 3) -> tuple[float, int]:
    """The run's own wall time, and its packet-hops."""
    runs = [run_sluice(PERMUTATION, *arguments)[0][0] for _ in range(repeats)]
    return min(run["cost"]["wall_s"] for run in runs), runs[0]["totals"]["packet_hops"]


def cores() -> bool:
    load = [PERMUTATION, "--set=job.p.size=24MB", "--set=switch.balance=spray", "--set=nic.transport=rc-ooo"]
    pairs = [[run_sluice(*load, f"--cores={count}")[1].wall_s for count in (1, 2)] for _ in range(3)]
    one, two = (median(times) for times in zip(*pairs))
    # One slow flow leaves each window almost nothing but the meeting at its end.
    slow = ["--set=job.p={pattern='flows',from=15,to=0,size='20MB'}", "--set=topology={host_rate='1Gbps',radix=4}"]
    slow.append("--set=nic.mtu=64")
    windows = run_sluice(PERMUTATION, *slow)[0][0]["duration_us"]
    meeting = (fastest(*slow, "--cores=2")[0] - fastest(*slow)[0]) / windows
    work = one / run_sluice(*load)[0][0]["duration_us"]
    print(f"      a window's work is {work * 1e6:.0f} us, and a meeting of two cores {meeting * 1e6:.2f} us")
    return report(f"1,024 hosts: {one:.1f} s, and on two cores {two:.1f} s: {one / two:.2f} times", one / two >= 1.6)


def growth() -> bool:
    results = []
    last = 0.0
    # The smaller ones send more, so that each runs long enough to be timed.
    for radix, size in ((8, "16MB"), (16, "2MB"), (34, "2MB")):
        seconds, hops = fastest(f"--set=topology.radix={radix}", f"--set=job.p.size={size}", repeats=2)
        each = seconds / hops * 1e9
        step = f", {each / last:.2f} times the last (target: 2)" if last else ""
        results.append(report(f"{radix**3 // 4} hosts: {each:.0f} ns a packet-hop{step}", each <= 2 * (last or each)))
        last = each
    times = [fastest("--set=job.p.size=2MB", f"--set=topology.delay={delay}", repeats=2) for delay in ("1us", "10ns")]
    usual, short = (seconds / hops for seconds, hops in times)
    print(f"      10 ns links cost {short / usual:.1f} times as much as 1 us")
    return all(results)


def large() -> bool:
    results = []
    for name, most, arguments in (
        ("101,306 hosts, permutation", 20, [PERMUTATION, "--set=topology.radix=74"]),
        ("8,192 hosts, halving-doubling", 8, ["tests/bench/halving-doubling.toml"]),
    ):
        runs, cost = run_sluice(*arguments, f"--cores={len(os.sched_getaffinity(0))}")
        text = f"{name}: {runs[0]['totals']['packet_hops']} packet-hops, {cost.wall_s:.0f} s, {cost.peak_mb:.0f} MB"
        results.append(report(f"{text} (target: {most} GB)", cost.peak_mb < most * 1000))
    return all(results)


def tuning() -> bool:
    results = []
    for example, variant, *goal in (
        ("incast", "pfc+dcqcn", "--require=totals.pauses<=0"),
        ("shared-cluster", "one-class", "--minimize=job.serve.latency_us.p99", "--set=run.alone=false"),
    ):
        start = time.monotonic()
        command = [str(SLUICE), "tune", f"examples/{example}.toml", f"--variant={variant}", *goal]
        tuned = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
        seconds = time.monotonic() - start
        print(tuned.stdout.split("\n\n")[0])
        results.append(report(f"{example}: {seconds:.0f} s (target: 300)", tuned.returncode == 0 and seconds < 300))
    return all(results)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cores, growth, large, tuning)}
    sys.exit(0 if all([parts[name]() for name in sys.argv[1:] or parts]) else 1)
