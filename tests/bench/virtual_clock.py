"""The virtual clock's speed beside the HPCC ns-3 simulator's, and what the all-reduce example costs."""

import argparse
import os
import sys
import tempfile
import tomllib
from pathlib import Path
from statistics import median

from measuring import ROOT, Cost, measure, report, run_sluice

SCENARIO = "tests/bench/leafspine-dcqcn.toml"
FLOW_BYTES = 100_000_000


def run_ns3(simulation: Path, case: Path) -> tuple[int, Cost]:
    """Returns its packet-hops."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "case")
        folder.mkdir()
        for name in ("config.txt", "topology.txt"):
            (folder / name).write_text((case / name).read_text())
        (folder.parent / "trace.txt").write_text("0\n")
        count, *flows = [line.split() for line in (case / "flow.txt").read_text().splitlines()]
        ours = tomllib.loads((ROOT / SCENARIO).read_text())["job"][0]["to"]
        if [int(flow[1]) for flow in flows] != ours:
            raise SystemExit(f"{case} does not hold the permutation of {SCENARIO}")
        rows = [count] + [[*flow[:4], str(FLOW_BYTES), flow[5]] for flow in flows]
        (folder / "flow.txt").write_text("".join(" ".join(row) + "\n" for row in rows))

        build = simulation.resolve() / "build"
        environment = {**os.environ, "LD_LIBRARY_PATH": str(build)}
        _, cost = measure([str(build / "scratch" / "third"), "config.txt"], folder, environment)
        if len((folder / "fct.txt").read_text().splitlines()) != len(flows):
            raise SystemExit("ns-3 did not finish every flow")
        # Every 1000-byte packet and its ACK cross four links; add the pauses that it logged.
        return len(flows) * FLOW_BYTES // 1000 * 2 * 4 + len((folder / "pfc.txt").read_text().splitlines()), cost


def summarise(name: str, samples: list[tuple[int, Cost]]) -> float:
    speed = median(hops / cost.cpu_s for hops, cost in samples)
    times = ", ".join(f"{cost.cpu_s:.2f}" for _, cost in samples)
    hops, cost = samples[0]
    print(f"      {name}: {speed / 1e6:.2f} M packet-hops a CPU second ({hops} in {times} s; {cost.peak_mb:.0f} MB)")
    return speed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulation", type=Path, help="the simulator's simulation/ folder, with an optimised build")
    parser.add_argument("case", type=Path, help="its config.txt, topology.txt and flow.txt for the same case")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    theirs, ours = [], []
    for _ in range(arguments.repeats):  # in turn, so that both meet the same machine
        theirs.append(run_ns3(arguments.simulation, arguments.case))
        runs, cost = run_sluice(SCENARIO)
        ours.append((runs[0]["totals"]["packet_hops"], cost))
    ratio = summarise("Sluice", ours) / summarise("ns-3", theirs)
    _, example = run_sluice("examples/all-reduce.toml")
    results = [
        report(f"{ratio:.1f} times ns-3 (target: 12)", ratio >= 12),
        report(
            f"examples/all-reduce.toml: {example.wall_s:.1f} s, {example.peak_mb:.0f} MB (target: 5 s, 300 MB)",
            example.wall_s < 5 and example.peak_mb < 300,
        ),
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
