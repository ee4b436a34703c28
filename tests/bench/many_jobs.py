"""What ten times the jobs cost, in CPU time and memory. Name the cases to run, or none for all."""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from measuring import SLUICE, Cost, measure, report

FEW, MANY = 1000, 10_000
MOST_GROWTH = 13  # ten, and some for sorting and for caches that no longer hold it all


@dataclass
class Case:
    command: str
    head: str = ""
    text_for_job: Callable[[int], str] = lambda _: ""
    options_for_job: Callable[[int], list[str]] = lambda _: []

    def cost(self, jobs: int) -> Cost:
        job = '[[job]]\npattern = "flows"\nfrom = 1\nto = 0\nsize = "4KB"\n'
        name, *options = self.command.split()
        options += [option for index in range(jobs) for option in self.options_for_job(index)]
        with tempfile.TemporaryDirectory() as folder:
            text = self.head + "".join(job + self.text_for_job(index) for index in range(jobs))
            (Path(folder) / "s.toml").write_text(text)
            return measure([str(SLUICE), name, "s.toml", *options], Path(folder))[1]


CASES = {
    "table": Case("run"),
    "json": Case("run --json"),
    "files": Case("run --out=o"),
    "in-turn": Case("run", text_for_job=lambda index: f'start = "{100 * index}us"\n'),
    "sampled": Case("run --out=o", 'run = { sample = "10us", warm_up = "10us" }\n'),
    "set": Case("run", options_for_job=lambda index: [f"--set=job.job{index}.size=2KB"]),
    "warnings": Case("run", text_for_job=lambda _: "nic.window_follows_rate = true\n"),
    "expectations": Case(
        "run", text_for_job=lambda index: f'[[expect]]\nfigure = "job.job{index}.time_us"\nat_least = 1\n'
    ),
    "alone": Case("run", "run.alone = true\n"),
    "check": Case("check"),
    "sweep": Case("sweep --seeds=2 --jobs=1 --out=o"),
}


def grows_linearly(name: str) -> bool:
    few, many = (min((CASES[name].cost(jobs) for _ in range(3)), key=lambda cost: cost.cpu_s) for jobs in (FEW, MANY))
    time, memory = many.cpu_s / few.cpu_s, many.peak_mb / few.peak_mb
    return report(
        f"{name}: {few.cpu_s:.2f} s and {many.cpu_s:.2f} s, {time:.1f} times; "
        f"{few.peak_mb:.0f} MB and {many.peak_mb:.0f} MB, {memory:.1f} times (target: {MOST_GROWTH})",
        max(time, memory) <= MOST_GROWTH,
    )


if __name__ == "__main__":
    sys.exit(0 if all([grows_linearly(name) for name in sys.argv[1:] or CASES]) else 1)
