"""What a controller in Python costs: examples/aimd.py in turns with examples/aimd.cpp. It needs Debian's Python."""

import importlib
import runpy
import subprocess
import sys
import tempfile
from statistics import median
from typing import Any

from measuring import ROOT, SLUICE, report

ROUNDS = 7


def main() -> None:
    sys.path.insert(0, str(SLUICE.parent / "python"))
    sluice = importlib.import_module("sluice")
    with tempfile.TemporaryDirectory() as folder:
        compiler = ["g++", "-std=c++20", "-O2", "-ffp-contract=off", "-shared", "-fPIC", f"-I{ROOT}"]
        subprocess.run([*compiler, str(ROOT / "examples" / "aimd.cpp"), "-o", f"{folder}/aimd.so"], check=True)
        sluice.load_plugin(f"{folder}/aimd.so")
    in_python = runpy.run_path(str(ROOT / "examples" / "aimd.py"))["Aimd"]

    def run(controller: Any) -> Any:
        scenario = {"topology.hosts": 9, "job.f": {"pattern": "flows", "size": "100MB"}}
        return sluice.run(scenario, {"nic.cc": controller}, try_advice=False)["runs"][0]

    pairs = [(run(in_python)["cost"]["cpu_s"], run("aimd")["cost"]["cpu_s"]) for _ in range(ROUNDS)]
    acks = run("aimd")["totals"]["packet_hops"] / 4
    ratio = median(python / cpp for python, cpp in pairs)
    more_us = median(python - cpp for python, cpp in pairs) / acks * 1e6
    report(f"AIMD in Python takes {ratio:.1f} times as long as in C++: {more_us:.1f} us more for each ACK", True)


if __name__ == "__main__":
    main()
