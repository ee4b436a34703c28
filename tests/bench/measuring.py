"""Running a program and measuring what it cost."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SLUICE = Path(os.environ.get("SLUICE", ROOT / "build" / "sluice")).resolve()
INSTRUMENTS = SLUICE.parent / "tests" / "instruments"


@dataclass
class Cost:
    """Of the whole process."""

    wall_s: float
    cpu_s: float
    peak_mb: float


def measure(command: list[str], folder: Path = ROOT, environment: dict[str, str] | None = None) -> tuple[str, Cost]:
    """Returns its standard output."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        start = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        cost = Cost(time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        log.seek(0)
        if process.returncode != 0:
            raise SystemExit(f"{' '.join(command)} exited with {process.returncode}\n{log.read()}")
        return output.read(), cost


def run_sluice(scenario: str, *arguments: str) -> tuple[list[dict[str, Any]], Cost]:
    """`scenario` is relative to the project's root."""
    output, cost = measure([str(SLUICE), "run", scenario, "--json", *arguments])
    return json.loads(output)["runs"], cost


def zero_copy_ports(count: Path, far_end: str, size: int, strangers: bool = False) -> dict[str, str]:
    """The environment in which a program's net_null devices are those of zero_copy_nic.cpp."""
    count.write_bytes(bytes(8))
    settings = {"FAR_END": far_end, "FRAME_SIZE": str(size), "FRAME_COUNT": str(count), "STRANGERS": "1" * strangers}
    return {**os.environ, **settings, "LD_PRELOAD": str(INSTRUMENTS.parent / "libzero-copy-nic.so")}


def report(text: str, holds: bool) -> bool:
    print(f"{'ok  ' if holds else 'MISS'}  {text}", flush=True)
    return holds
