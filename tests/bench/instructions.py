"""Instructions for each packet-hop and each real frame, by callgrind. docs/performance.md describes the cases.

A count does not depend on the machine's load, so CI holds each to its target, and to within 3% of its record here.
It does depend on the compiler, so with any other than the records' only the targets apply.
"""

import json
import platform
import re
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from measuring import INSTRUMENTS, SLUICE, measure, report, zero_copy_ports

TOLERANCE = 0.03

STAR = "topology.hosts = 4\n"
SPRAYED = """topology = { kind = "leaf-spine", leaves = 8, spines = 8, hosts_per_leaf = 8 }
switch.balance = "spray"
nic.transport = "rc-ooo"
"""

# Given a folder and a scale, it returns the instructions and the units of work.
Case = Callable[[Path, int], tuple[int, int]]


def callgrind(folder: Path, command: list[str], environment: dict[str, str] | None = None) -> tuple[int, str]:
    """Returns the count, and what the command printed."""
    counts = folder / "callgrind.out"
    options = [f"--callgrind-out-file={counts}", "--toggle-collect=*::far_end_*", "--collect-atstart=yes"]
    output, _ = measure(["valgrind", "--tool=callgrind", *options, *command], folder, environment)
    return int(re.findall(r"^totals: (\d+)", counts.read_text(), re.M)[0]), output


def all_reduce(fabric: str, mebibytes: int, folder: Path, scale: int) -> tuple[int, int]:
    job = f'[[job]]\npattern = "all-reduce"\nplacement = "scatter"\nsize = "{mebibytes * scale}MiB"\n'
    (folder / "case.toml").write_text(fabric + job)
    count, output = callgrind(folder, [str(SLUICE), "run", "case.toml", "--json", "--no-try"])
    return count, json.loads(output)["runs"][0]["totals"]["packet_hops"]


def real_frames(size: int, rate: str, strangers: bool, folder: Path, scale: int) -> tuple[int, int]:
    environment = zero_copy_ports(folder / "count", "loop", size, strangers)
    count, output = callgrind(folder, [str(INSTRUMENTS), "steps", rate, str(200_000 * scale)], environment)
    return count, int(output)


def each(case: Case) -> float:
    """The difference between two sizes of run, which leaves out the start."""
    with tempfile.TemporaryDirectory() as folder:
        (small, few), (large, many) = (case(Path(folder), scale) for scale in (1, 2))
    return (large - small) / (many - few)


def has_records() -> bool:
    compilers = set(re.findall(rb"GCC: \(Debian \d+|clang version", SLUICE.read_bytes()))
    return (compilers, platform.machine()) == ({b"GCC: (Debian 12"}, "x86_64")


CASES: list[tuple[str, Case, int, int]] = [  # with the record and the target
    ("a packet-hop, 64 hosts sprayed", partial(all_reduce, SPRAYED, 8), 497, 500),
    ("a packet-hop, 4 hosts on one switch", partial(all_reduce, STAR, 64), 394, 400),
    ("a real frame of 64 B", partial(real_frames, 64, "100G", False), 135, 220),
    ("a real frame of 1082 B", partial(real_frames, 1082, "400G", False), 135, 220),
    ("a real frame of 4154 B", partial(real_frames, 4154, "400G", False), 165, 220),
    ("a real frame of 1082 B, with learned addresses", partial(real_frames, 1082, "400G", True), 137, 220),
]


def main() -> int:
    with ThreadPoolExecutor(2) as pool:
        counts = pool.map(each, (case for _, case, _, _ in CASES))
    results = [
        report(
            f"{name}: {count:.0f} instructions (record: {record}; target: {target})",
            count <= target and (abs(count / record - 1) <= TOLERANCE or not has_records()),
        )
        for (name, _, record, target), count in zip(CASES, counts)
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
