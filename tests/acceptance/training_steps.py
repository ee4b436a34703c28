"""Sluice beside published times of training steps. It prints the tables of docs/validation.md."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SLUICE = os.environ.get("SLUICE", str(Path(__file__).resolve().parents[2] / "build" / "sluice"))
GPT_22B = "model = { layers = 48, hidden = 6144, heads = 64 }, tensor_parallel = 8, batch = 4, microbatch = 4"
GPT_175B = 'model = "gpt3-175b", tensor_parallel = 8, pipeline_parallel = 8, interleave = 3, batch = 64'
FULL = 'recompute = "full", sequence_parallel = false'
LLAMA_8B = 'model = "llama3-8b", context_parallel = 2'
LLAMA_70B = 'model = "llama3-70b", tensor_parallel = 4, pipeline_parallel = 4, interleave = 5, context_parallel = 2'
GPT_530B = (
    "model = { layers = 105, hidden = 20480, heads = 128 }, tensor_parallel = 8, pipeline_parallel = 35, interleave = 3"
)
GPT_1T = "model = { layers = 128, hidden = 25600, heads = 160 }, tensor_parallel = 8, pipeline_parallel = 64"
SELECTIVE = 'recompute = "selective"'
MEGASCALE = (
    'model = { name = "gpt3-175b", vocabulary = 64000 }, tensor_parallel = 8, pipeline_parallel = 8, interleave = 6, '
    f"{SELECTIVE}, overlap = false"
)
LLAMA_405B = 'model = "llama3-405b", tensor_parallel = 8, pipeline_parallel = 16, interleave = 4, batch = 2048'
ROCE = ""
# By Sluice's sum, Meta's layout does not fit. Memory changes no time.
ROCE_WITH_ROOM = 'server.memory = "96GiB"'


@dataclass(frozen=True)
class Published:
    name: str
    gpu: str
    servers: int
    job: str
    seconds: float
    preset: str = 'preset = "infiniband"'

    def scenario(self) -> str:
        """On rails that are not oversubscribed."""
        each = max(count for count in range(1, 41) if self.servers % count == 0)
        return f"""{self.preset}
server.model = "{self.gpu}"
topology = {{ kind = "rail", servers = {self.servers}, hosts_per_leaf = {each}, spines = {each} }}
job.step = {{ pattern = "llm", {self.job} }}
"""


# Korthikanti et al. (2022), table 5; NVIDIA's dgxc-benchmarking, BF16.
STEPS = [
    Published("GPT 22B, full recomputation", "a100", 1, f"{GPT_22B}, {FULL}", 1.42),
    Published("GPT 22B, selective", "a100", 1, f"{GPT_22B}, {SELECTIVE}", 1.10),
    Published("Llama 8B", "h100", 1, f"{LLAMA_8B}, batch = 128", 12.27),
    Published("GPT 175B, full recomputation", "a100", 8, f"{GPT_175B}, {FULL}", 18.13),
    Published("GPT 175B, selective", "a100", 8, f"{GPT_175B}, {SELECTIVE}", 13.75),
    Published("Llama 70B", "h100", 8, f"{LLAMA_70B}, batch = 128", 14.66),
    # It takes 12.27 s on 8 GPUs and 12.33 s on 128.
    Published("Llama 8B", "h100", 8, f"{LLAMA_8B}, batch = 1024", 12.3),
]
# Korthikanti et al. again; MegaScale's rows for Megatron-LM (Jiang et al., 2024); Meta's Llama 3 paper, table 4.
LARGE_STEPS = [
    Published("GPT 530B, full recomputation", "a100", 35, f"{GPT_530B}, batch = 280, {FULL}", 49.05),
    Published("GPT 530B, selective", "a100", 35, f"{GPT_530B}, batch = 280, {SELECTIVE}", 37.83),
    Published(
        "GPT 530B, selective", "a100", 280, f"{GPT_530B}, batch = 2240, {SELECTIVE}, zero = 0, overlap = false", 39.15
    ),
    Published("GPT 1T, full recomputation", "a100", 64, f"{GPT_1T}, batch = 512, {FULL}", 94.42),
    Published("GPT 1T, selective", "a100", 64, f"{GPT_1T}, batch = 512, {SELECTIVE}", 71.49),
    *(
        Published("GPT 175B, in MegaScale's paper", "a100", gpus // 8, f"{MEGASCALE}, batch = {batch}", seconds, ROCE)
        for batch, times in (
            (768, {256: 40.0, 512: 21.2, 1024: 11.9}),
            (6144, {3072: 29.02, 6144: 14.78, 8192: 12.24, 12288: 8.57}),
        )
        for gpus, seconds in times.items()
    ),
    Published("Llama 405B", "h100", 1024, LLAMA_405B, 12.5, ROCE_WITH_ROOM),
    Published("Llama 405B", "h100", 2048, LLAMA_405B, 6.7, ROCE),
]


def row(published: Published, engine: str) -> tuple[str, float]:
    with tempfile.NamedTemporaryFile("w") as scenario:
        scenario.write(published.scenario())
        scenario.flush()
        command = [SLUICE, "run", scenario.name, "--json", "--no-try", "--engine", engine]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{published.name}: {done.stderr}")
    run = json.loads(done.stdout)["runs"][0]
    step = run["jobs"][0]["step"]
    error = step["time_us"] / 1e6 / published.seconds - 1
    waits = sum(step["parallelism"][kind]["exposed_us"] for kind in ("pipeline", "data")) * (published.servers > 1)
    cells = [published.name, f"{8 * published.servers:,} {published.gpu.upper()}", f"{published.seconds:.2f}"]
    cells += [f"{step['time_us'] / 1e6:.2f}", f"{error:+.1%}", f"{waits / step['time_us']:.1%}"]
    return f"| {' | '.join(cells)} | {run['cost']['wall_s']:.0f} |", error


def table(steps: list[Published], engine: str) -> list[float]:
    print("| Model | GPUs | Published (s) | Sluice (s) | Difference | Waits for stages and replicas | Wall time (s) |")
    print("|---" * 7 + "|")
    errors = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for text, error in pool.map(lambda published: row(published, engine), steps):
            print(text, flush=True)
            errors.append(error)
    return errors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="steps on 256 GPUs or more, in the flow engine")
    if parser.parse_args().large:
        table(LARGE_STEPS, "flow")
    else:
        sys.exit(any(abs(error) > 0.1 for error in table(STEPS, "packet")))
