"""Scenarios of collectives, training steps and long flows, drawn over every topology, balancer and controller."""

import json
from dataclasses import dataclass
from random import Random
from typing import Any

Keys = dict[str, Any]

# The default comes up more often.
CONTROLLERS = ["dcqcn"] * 3 + ["none", "dctcp", "hpcc", "timely", "swift", "nscc", "powertcp", "rccc", "bolt"]
ANY_ORDER = {"nic.transport": "rc-ooo"}
BALANCERS: dict[str, Keys] = {
    "ecmp": {},
    "ecmp, 4 QPs": {"nic.qps": 4},
    "weighted": {"switch.balance": "weighted"},
    "spray": {"switch.balance": "spray", **ANY_ORDER},
    "spray-random": {"switch.balance": "spray-random", **ANY_ORDER},
    "adaptive": {"switch.balance": "adaptive", **ANY_ORDER},
    "drill": {"switch.balance": "drill", **ANY_ORDER},
    "NIC spray": {"nic.paths": "spray", **ANY_ORDER},
    "reps": {"nic.paths": "reps", **ANY_ORDER},
    "mrc": {"nic.transport": "mrc"},
    "flowlet": {"switch.balance": "flowlet", **ANY_ORDER},
    "conga": {"switch.balance": "conga", **ANY_ORDER},
    "conweave": {"switch.balance": "conweave"},
}
TOPOLOGIES = ["star", "dumbbell", "leaf-spine", "leaf-spine", "fat-tree", "planes"]
KEEP_ONE_PATH = ["ecmp", "ecmp, 4 QPs", "weighted"]
SIZES = ["size", "bucket", "activations"]
MB = 1_000_000


@dataclass
class Drawn:
    seed: int
    topology: str
    balancer: str
    controller: str
    workload: str
    keys: Keys

    def text(self) -> str:
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in self.keys.items())


def draw_topology(draws: Random, has_servers: bool) -> tuple[str, Keys, int]:
    """Its kind, its keys and its number of hosts."""
    kind = "rail" if has_servers else draws.choice(TOPOLOGIES)
    keys: Keys
    if kind == "rail":
        servers = draws.choice([2, 4, 8])
        keys = {"kind": kind, "servers": servers}
        keys.update(hosts_per_leaf=draws.choice([2, 4]), spines=draws.choice([2, 4]))
        return kind, keys, 8 * servers
    keys = {"kind": kind, "host_rate": draws.choice(["100Gbps", "200Gbps", "400Gbps"])}
    keys["delay"] = draws.choice(["500ns", "1us", "2us"])
    if kind in ("star", "dumbbell"):
        hosts = draws.choice([4, 8, 12, 16])
        return kind, {**keys, "hosts": hosts, **({"parallel": hosts // 4} if kind == "dumbbell" else {})}, hosts
    if kind == "fat-tree":
        radix, tiers, hosts = draws.choice([(4, 3, 16), (6, 3, 54), (8, 2, 32)])
        return kind, {**keys, "radix": radix, "tiers": tiers}, hosts
    leaves, each = draws.choice([2, 4, 8, 12]), draws.choice([4, 8])
    keys.update(kind="leaf-spine", leaves=leaves, hosts_per_leaf=each, spines=draws.choice([each, each, each // 2]))
    return kind, {**keys, "planes": 2 if kind == "planes" else 1}, leaves * each


def draw_collective(draws: Random, hosts: int, volume: int, has_servers: bool) -> tuple[str, Keys]:
    pattern = draws.choice(["all-reduce"] * 4 + ["all-gather", "reduce-scatter", "all-to-all", "broadcast"])
    iterations = draws.choice([1, 1, 3])
    size = volume // hosts // iterations // (2 if pattern == "all-reduce" else 1)
    keys: Keys = {"pattern": pattern, "size": size // 1024 * 1024, "iterations": iterations}
    if not has_servers:
        keys["placement"] = draws.choice(["packed", "scatter", "random"])
    if pattern == "all-reduce" and not has_servers:
        keys["algorithm"] = draws.choice(["ring", "ring", "tree", "halving-doubling", "hierarchical"])
    return f"{'NCCL ' * has_servers}{keys.get('algorithm', '')} {pattern}".replace("  ", " ").strip(), keys


def draw_step(draws: Random, hosts: int, volume: int, has_servers: bool) -> tuple[str, Keys]:
    keys: Keys
    if has_servers:
        keys = {"pattern": "llm", "model.name": "llama3-8b", "model.layers": 2, "model.vocabulary": 4000}
        tensor, pipeline = draws.choice([(8, 1), (4, 1), (8, 2), (4, 2)])
        keys.update({"tensor_parallel": tensor, "pipeline_parallel": pipeline, "zero": draws.choice([0, 1, 3])})
        return "llm", {**keys, "sequence": draws.choice([1024, 4096]), "batch": 2 * hosts // tensor}
    size = volume // hosts // 4 // 1024 * 1024
    keys = {"pattern": "training", "size": size, "bucket": size // draws.choice([1, 4]), "iterations": 2}
    keys.update(placement=draws.choice(["packed", "random"]), forward="1ms", backward=draws.choice(["2ms", "8ms"]))
    if hosts % 4 == 0 and draws.random() < 0.5:
        keys.update(pipeline_parallel=2, microbatches=4, activations=size // 8)
    return "training", keys


def draw_flows(draws: Random, hosts: int, volume: int) -> tuple[str, Keys]:
    kind = draws.choice(["permutation", "permutation", "incast", "unequal flows"])
    if kind == "permutation":
        return kind, {"pattern": kind, "size": volume // hosts}
    if kind == "incast":
        senders = draws.randint(2, min(hosts - 1, 16))
        return kind, {"pattern": "flows", "from": f"{hosts - senders}-{hosts - 1}", "size": volume // senders // 2}
    sizes = [int(volume / hosts * draws.uniform(0.2, 1.8)) for _ in range(hosts)]
    flows = [[*draws.sample(range(hosts), 2), f"{size}B", f"{draws.randint(0, 2000)}us"] for size in sizes]
    return kind, {"pattern": "flow-list", "flows": flows}


def draw(seed: int) -> Drawn:
    """Its job moves 1 to 32 GB through the fabric."""
    draws = Random(seed)
    volume = int(1000 * MB * 32 ** draws.random())
    kind = draws.choice(["collective", "collective", "step", "flows"])
    has_servers = kind != "flows" and draws.random() < 0.3
    topology, topology_keys, hosts = draw_topology(draws, has_servers)
    controller = draws.choice(CONTROLLERS)
    balancer = draws.choice(KEEP_ONE_PATH if controller in ("hpcc", "powertcp") else ["ecmp"] * 3 + list(BALANCERS))
    if kind == "flows":
        workload, job = draw_flows(draws, hosts, volume)
    else:
        workload, job = (draw_step if kind == "step" else draw_collective)(
            draws, hosts, volume * (4 if has_servers else 1), has_servers
        )
    keys: Keys = {"seed": seed, **({"server.model": "h100"} if has_servers else {}), "nic.cc": controller}
    keys.update(BALANCERS[balancer])
    keys.update({f"topology.{key}": value for key, value in topology_keys.items()})
    keys.update({f"job.main.{key}": f"{value}B" if key in SIZES else value for key, value in job.items()})
    return Drawn(seed, topology, balancer, controller, workload, keys)
