"""The flow engine's error in a job's time, against the packet engine, on random scenarios."""

import argparse
import itertools
import json
import os
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from statistics import median, quantiles
from typing import Any

from measuring import SLUICE, report
from random_scenarios import BALANCERS, Drawn, draw

WAYS = ["ecmp", "ecmp, 4 QPs", "spray"]


@dataclass
class Compared:
    drawn: Drawn
    flow: dict[str, Any]
    packet: dict[str, Any]  # empty if the flow engine refused

    def times(self) -> list[float]:
        return [run["jobs"][0]["time_us"] for run in (self.flow, self.packet)]

    def error(self) -> float:
        """A job that packets do not finish counts as an error of all its time."""
        flow, packet = self.times()
        return flow / packet - 1 if packet else -1

    def name(self) -> str:
        each = self.drawn
        return f"seed {each.seed}: {each.workload}, {each.topology}, {each.balancer}, {each.controller}"


def run(drawn: Drawn, engine: str) -> Any:
    command = [str(SLUICE), "run", "/dev/stdin", "--json", "--no-try", "--engine", engine]
    done = subprocess.run(command, input=drawn.text(), capture_output=True, text=True)
    if not done.stdout:
        raise SystemExit(f"seed {drawn.seed}: {done.stderr}")
    return json.loads(done.stdout)["runs"][0]


def compare(drawn: Drawn) -> Compared:
    flow = run(drawn, "flow")
    return Compared(drawn, flow, {} if flow["status"] == "refused" else run(drawn, "packet"))


def spread(results: list[Compared]) -> tuple[float, float, float]:
    errors = [abs(each.error()) for each in results]
    p95 = quantiles(errors, n=20, method="inclusive")[-1] if len(errors) > 1 else errors[0]
    return median(errors), p95, max(errors)


def check_errors(results: list[Compared]) -> list[bool]:
    accepted = [each for each in results if each.packet]
    refused = Counter(each.drawn.balancer for each in results if not each.packet)
    print(f"{len(accepted)} accepted; refused, by balancer: {dict(refused)}")
    for bound in (0.01, 0.03, 0.05, 0.1, 0.2):
        print(f"  within {bound:.0%}: {sum(abs(each.error()) <= bound for each in accepted)}")
    for feature in ("topology", "balancer", "controller", "workload"):
        groups = defaultdict(list)
        for each in accepted:
            groups[getattr(each.drawn, feature)].append(each)
        for name, group in sorted(groups.items()):
            print("  {:28} {:3}  median {:5.1%}  p95 {:5.1%}  worst {:5.1%}".format(name, len(group), *spread(group)))
    for each in sorted(accepted, key=lambda each: -abs(each.error()))[:5]:
        print(f"  {each.error():+.1%} at {each.name()}")
    covered = sum(abs(each.error()) <= each.flow["jobs"][0]["likely_error"] for each in accepted) / len(accepted)
    middle, p95, _ = spread(accepted)
    return [
        report(f"{len(accepted)} scenarios (target: 100)", len(accepted) >= 100),
        report(f"median error {middle:.1%} (target: 3%)", middle <= 0.03),
        report(f"95th percentile {p95:.1%} (target: 10%)", p95 <= 0.1),
        report(f"{covered:.0%} are within the error that they call likely (target: 95%)", covered >= 0.95),
    ]


def check_order(scenarios: list[Drawn], pool: Executor) -> bool:
    """Only a difference beyond the engine's least likely error is an order."""
    plain = [each for each in scenarios if each.balancer == "ecmp" and each.controller not in ("hpcc", "powertcp")]
    plain = [each for each in plain if each.topology not in ("star", "dumbbell")]
    varied = [replace(each, balancer=way, keys={**each.keys, **BALANCERS[way]}) for each in plain for way in WAYS]
    results = list(pool.map(compare, varied))
    pairs = swapped = 0
    for _, ways in itertools.groupby(results, key=lambda each: each.drawn.seed):
        for one, other in itertools.combinations([each for each in ways if each.packet], 2):
            in_flows, in_packets = (mine / theirs for mine, theirs in zip(one.times(), other.times()))
            if max(in_packets, 1 / in_packets) < 1.05:
                continue
            pairs += 1
            if (in_flows - 1) * (in_packets - 1) <= 0:
                swapped += 1
                print(f"  {one.name()}, over {other.drawn.balancer}: {in_flows:.2f}, and in packets {in_packets:.2f}")
    return report(f"{pairs - swapped} of {pairs} pairs of {', '.join(WAYS)} are in the packets' order", swapped == 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=5000, help="the engine was tuned on lower seeds")
    parser.add_argument("--count", type=int, default=200)
    arguments = parser.parse_args()
    scenarios = [draw(seed) for seed in range(arguments.first, arguments.first + arguments.count)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        holds = [*check_errors(list(pool.map(compare, scenarios))), check_order(scenarios, pool)]
    return 0 if all(holds) else 1


if __name__ == "__main__":
    sys.exit(main())
