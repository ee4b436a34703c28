"""Whole-process time and memory beside the HPCC ns-3 simulator and uet-htsim, on their own inputs and one core."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import mean, median

from measuring import SLUICE, Cost, measure, report, run_sluice


def compare(case: Path, peer: list[str], source: list[str], target: int, arguments: argparse.Namespace) -> bool:
    theirs: list[Cost] = []
    ours: list[Cost] = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "case")
        folder.mkdir()
        for file in case.iterdir():
            shutil.copyfile(file, folder / file.name)
        (folder.parent / "trace.txt").write_text("0\n")
        (folder / "s.toml").write_text(measure([str(SLUICE), "import", *source], folder)[0])
        environment = {**os.environ, "LD_LIBRARY_PATH": str(arguments.simulation.resolve() / "build")}
        for _ in range(arguments.repeats):  # in turn, so that both meet the same machine
            ours.append(run_sluice(str(folder / "s.toml"))[1])
            theirs.append(measure(peer, folder, environment)[1])
            ours.append(run_sluice(str(folder / "s.toml"))[1])
    their_time, our_time = (median(cost.wall_s for cost in costs) for costs in (theirs, ours))
    ratios = [
        cost.wall_s / mean(own.wall_s for own in ours[2 * turn:2 * turn + 2]) for turn, cost in enumerate(theirs)
    ]
    return report(
        f"{case.name}: {their_time:.1f} s and {theirs[0].peak_mb:.0f} MB against {our_time:.2f} s and "
        f"{ours[0].peak_mb:.0f} MB, {median(ratios):.1f} times, from {min(ratios):.1f} to {max(ratios):.1f} "
        f"(target: {target})",
        median(ratios) >= target,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulation", type=Path, help="the ns-3 simulator's simulation/ folder, built optimised")
    parser.add_argument("htsim", type=Path, help="the program htsim_uec")
    parser.add_argument("reference", type=Path, help="the folder that holds ns3/ and htsim/ with their cases")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    ns3 = [str(arguments.simulation.resolve() / "build" / "scratch" / "third"), "config.txt"]
    results = []
    for name in ("perm1024-reps", "ring128-reps"):
        case = arguments.reference / "htsim" / name
        htsim = [str(arguments.htsim.resolve()), *(case / "params.txt").read_text().splitlines()[0].split()[1:]]
        results.append(compare(case, htsim, ["htsim", "matrix.cm", "topology.topo"], 20, arguments))
    results.append(compare(arguments.reference / "ns3" / "fat320-dcqcn", ns3, ["hpcc", "config.txt"], 50, arguments))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
