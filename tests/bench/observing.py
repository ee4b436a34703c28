"""What the report's sampling costs, and `sluice pcap stats` beside tshark on a capture of 1 GB."""

import sys
import tempfile
from statistics import median

from measuring import SLUICE, measure, report, run_sluice

ROUNDS = 21
FIELDS = ["frame.time_epoch", "frame.len", "ip.src", "ip.dst", "ip.dsfield.ecn", "macc.opcode"]
FIELDS += [f"infiniband.{name}" for name in ("bth.opcode", "bth.destqp", "bth.psn", "aeth.syndrome", "invariant.crc")]


def sampling_is_cheap(folder: str, scenario: str, *arguments: str) -> bool:
    def seconds(*more: str) -> tuple[float, float]:
        """Of the run with its findings, and of the rest of the process."""
        (run,), cost = run_sluice(scenario, *arguments, *more)
        return run["cost"]["cpu_s"], cost.cpu_s - run["cost"]["cpu_s"]

    pairs = [(seconds("--out", folder), seconds()) for _ in range(ROUNDS)]
    extra = median(kept[0] / plain[0] for kept, plain in pairs) - 1
    writing = median(kept[1] - plain[1] for kept, plain in pairs)
    text = f"{scenario}: sampling adds {extra:.1%} (target: under 10%), and writing the files {writing * 1e3:.0f} ms"
    return report(text, extra < 0.1)


def stats_is_fast(folder: str, mtu: int) -> bool:
    settings = ["--variant=pfc+dcqcn", "--set=job.incast.size=125MB", f"--set=nic.mtu={mtu}"]
    run_sluice("examples/incast.toml", *settings, "--capture=host0", "--out", folder)
    file = f"{folder}/capture.pcapng"
    ours = [measure([str(SLUICE), "pcap", "stats", file, "--json"])[1] for _ in range(3)]
    theirs = measure(["tshark", "-n", "-r", file, "-Tfields", *(f"-e{field}" for field in FIELDS)])[1]
    seconds = median(cost.wall_s for cost in ours)
    text = f"MTU {mtu}: {seconds:.2f} s in {ours[0].peak_mb:.0f} MB; "
    text += f"tshark {theirs.wall_s:.1f} s in {theirs.peak_mb:.0f} MB"
    return report(f"{text}; {theirs.wall_s / seconds:.0f} times (target: 20)", theirs.wall_s >= 20 * seconds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        results = [
            *(stats_is_fast(scratch, mtu) for mtu in (4096, 1024)),
            sampling_is_cheap(scratch, "tests/bench/leafspine-dcqcn.toml"),
            sampling_is_cheap(scratch, "examples/all-reduce.toml", "--variant=ecmp"),
        ]
    sys.exit(0 if all(results) else 1)
