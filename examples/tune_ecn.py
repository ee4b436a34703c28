"""Learns ECN thresholds through the stepping interface, as ACC does (Yan et al., SIGCOMM 2021).

The reward is the goodput less a charge for queueing. The policy is a table from the number of busy flows to a pair
of thresholds. Hill climbing trains it on some seeds, and other seeds judge it against the default thresholds.
"""

from collections.abc import Iterable
from statistics import mean

import sluice

SCENARIO = {
    "topology.hosts": 17,
    "run.limit": "8ms",
    "job": [
        {"name": "steady", "pattern": "flows", "from": "1-2", "to": 0, "size": "1GB"},
        {"name": "crowd", "pattern": "flows", "from": "3-16", "to": 0, "size": "1GB", "start": "4ms"},
    ],
}
KMIN_KB = (12, 25, 50, 100, 200, 400)
GBPS_FOR_100_KB = 5

Policy = dict[bool, int]  # by whether the port is crowded: kmin in KB. An empty one changes nothing.


def reward(observation: sluice.Observation) -> float:
    return observation.goodput_gbps - GBPS_FOR_100_KB * max(port.queued_bytes for port in observation.ports) / 100e3


def episode(environment: sluice.Environment, policy: Policy, seed: int) -> float:
    observation, _ = environment.reset(seed=seed)
    rewards, is_over = [], False
    while not is_over:
        kmin = policy.get(len(observation.flows) > 4)
        action = {"switch.ecn.kmin": f"{kmin}KB", "switch.ecn.kmax": f"{4 * kmin}KB"} if kmin else None
        observation, earned, has_ended, is_cut_off, _ = environment.step(action)
        rewards.append(earned)
        is_over = has_ended or is_cut_off
    return mean(rewards)


def main() -> None:
    environment = sluice.Environment(SCENARIO, interval="50us", reward=reward)

    def score(policy: Policy, seeds: Iterable[int]) -> float:
        return mean(episode(environment, policy, seed) for seed in seeds)

    policy = {False: KMIN_KB[-1], True: KMIN_KB[-1]}
    for state in policy:
        policy[state] = max(KMIN_KB, key=lambda kmin: score({**policy, state: kmin}, range(1, 4)))
    print(f"kmin: {policy[False]} KB with few flows, {policy[True]} KB with many")
    rivals: dict[str, Policy] = {"default": {}, "learned": policy}
    for name, each in rivals.items():
        print(f"{name}: a mean reward of {score(each, range(101, 111)):.1f}")


if __name__ == "__main__":
    main()
