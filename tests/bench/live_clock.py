"""The live clock: its rate in real time, and how close dilated runs come to the virtual clock."""

import sys
from statistics import mean, median
from typing import Any

from measuring import report, run_sluice

SEEDS = range(1, 6)
LARGEST_DILATION = 2000


def line_rate(hosts: int) -> bool:
    arguments = ["--live", f"--set=topology.hosts={hosts}"]
    runs = [run_sluice("examples/line-rate.toml", *arguments)[0][0] for _ in range(7)]
    rates = sorted(run["jobs"][0]["busbw_gbps"] for run in runs)
    gap = max(run["timing"]["worst_poll_gap_us"] for run in runs)
    kept_up = sum(run["kept_up"] for run in runs)
    target, holds = ("keeps up in 4", kept_up >= 4) if hosts == 2 else ("95 Gb/s", median(rates) >= 95)
    return report(
        f"{hosts} hosts at 100G, undilated: {median(rates):.1f} Gb/s each ({rates[0]:.1f} to {rates[-1]:.1f}); "
        f"kept up in {kept_up} of {len(runs)}; worst poll gap {gap:.0f} us (target: {target})",
        holds,
    )


def dilated(scenario: str, variant: str) -> bool:
    def run(seed: int, *arguments: str) -> dict[str, Any]:
        return run_sluice(scenario, "--variant", variant, f"--set=seed={seed}", *arguments)[0][0]

    dilation = 1
    live = []
    for seed in SEEDS:
        while not (result := run(seed, f"--dilate={dilation}"))["kept_up"]:
            dilation = result["timing"]["suggested_dilate"]
            if dilation > LARGEST_DILATION:
                return report(f"{scenario} {variant}: this machine does not keep up", False)
        live.append(result["jobs"][0]["time_us"])
    virtual = mean(run(seed)["jobs"][0]["time_us"] for seed in SEEDS)
    error = mean(live) / virtual - 1
    return report(
        f"{scenario} {variant}, --dilate {dilation}: {mean(live):.1f} us live, {virtual:.1f} us virtual, "
        f"{error:+.2%} (target: 10%)",
        abs(error) <= 0.1,
    )


def main() -> int:
    results = [line_rate(2), line_rate(4), dilated("examples/incast.toml", "pfc+dcqcn")]
    results += [dilated("examples/all-reduce.toml", variant) for variant in ("ecmp", "spray", "spray-random-rc")]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
