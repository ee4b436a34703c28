"""Each algorithm's speed on the virtual clock, beside DCQCN's on the same traffic."""

import sys
from statistics import median

from measuring import report, run_sluice

ROUNDS = 5
CASES = [
    *([f"nic.cc={cc}"] for cc in ("timely", "swift", "dctcp", "hpcc", "nscc")),
    *(["nic.transport=rc-ooo", f"nic.paths={paths}"] for paths in ("spray", "reps")),
    *(["nic.transport=rc-ooo", f"switch.balance={balance}"] for balance in ("flowlet", "adaptive")),
    ["nic.transport=mrc"],
    ["nic.transport=mrc", "nic.routing=srv6"],
]


def speed(settings: list[str]) -> float:
    """Packet-hops a CPU second."""
    assignments = (f"--set={each}" for each in ["job.permutation.size=30MB", *settings])
    (run,), _ = run_sluice("tests/bench/leafspine-dcqcn.toml", *assignments)
    return float(run["totals"]["packet_hops"] / run["cost"]["cpu_s"])


def holds(settings: list[str]) -> bool:
    ratio = median(speed(settings) / speed([]) for _ in range(ROUNDS))
    return report(f"{' '.join(settings)}: {ratio:.2f} of DCQCN's speed (target: 0.5)", ratio >= 0.5)


if __name__ == "__main__":
    sys.exit(0 if all([holds(settings) for settings in CASES]) else 1)
