"""That schedules are lazy, and that importing takes time in proportion to the file."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from measuring import SLUICE, Cost, measure, report, run_sluice


def cost_of(folder: Path, hosts: int, *keys: str) -> Cost:
    scenario = folder / "job.toml"
    topology = f'kind = "leaf-spine", leaves = 32, spines = 32, hosts_per_leaf = {hosts // 32}'
    scenario.write_text(f"topology = {{ {topology} }}\n[[job]]\n" + "\n".join(keys))
    return run_sluice(str(scenario))[1]


def memory_is_flat(folder: Path, what: str, small: list[str], large: list[str]) -> bool:
    before, after = (cost_of(folder, 32, *keys).peak_mb for keys in (small, large))
    return report(f"{what}: {before:.0f} and {after:.0f} MB (target: within 10%)", after < 1.1 * before)


def all_to_all_fits(folder: Path) -> bool:
    cost = cost_of(folder, 1024, 'pattern = "all-to-all"', 'size = "4MiB"')
    text = f"all-to-all of 4 KiB a pair on 1,024 ranks: {cost.wall_s:.1f} s, {cost.peak_mb:.0f} MB (target: 2,000 MB)"
    return report(text, cost.peak_mb < 2000)


def goal(steps: int) -> Iterator[bytes]:
    yield b"num_ranks 64\n"
    for rank in range(64):
        yield b"rank %d {\n" % rank
        for n in range(steps // 64):
            yield b"s%d: send 4096b to %d tag %d\n" % (n, (rank + 1) % 64, n)
            yield b"r%d: recv 4096b from %d tag %d\n" % (n, (rank - 1) % 64, n)
            yield b"s%d requires r%d\n" % (n, n - 1) if n > 0 else b""
        yield b"}\n"


def nccl(steps: int) -> Iterator[bytes]:
    for rank in range(8):
        yield b"n:7:9 [0] NCCL INFO comm 0x%d rank %d nranks 8 cudaDev %d - Init COMPLETE\n" % (rank, rank, rank)
    for n in range(steps):
        yield b"n:7:7 [0] NCCL INFO AllReduce: opCount 0 sendbuff 0x720000000 recvbuff 0x920000000 "
        yield b"count %d datatype 7 op 0 root 0 comm 0x%d [nranks=8] stream 0x55b6a98daaf0\n" % (n // 8, n % 8)


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def chakra(steps: int) -> Iterator[bytes]:
    """Compute nodes in a chain, with names as long as real ones."""
    yield b"\0"
    for n in range(1, steps):
        node = b"\x08" + varint(n) + b"\x12\x50" + b"k" * 80 + b"\x18\x04\x38\x05\x28" + varint(n - 1)
        yield varint(len(node)) + node


def flows(steps: int) -> Iterator[bytes]:
    yield b"from,to,size,start_us\n"
    for n in range(steps):
        yield b"%d,%d,%d,%.3f\n" % (n % 251, 251 + n % 241, 1000 + n % 99999, n / 100)


def import_is_linear(folder: Path, name: str, content: Callable[[int], Iterator[bytes]]) -> bool:
    file = folder / name
    rates = []
    for megabytes in (10, 100):
        steps = 100_000
        for _ in range(2):  # the first try tells the size of a step
            file.write_bytes(b"".join(content(steps)))
            steps = steps * megabytes * 10**6 // file.stat().st_size
        cost = min((measure([str(SLUICE), "import", "trace", str(file)])[1] for _ in range(3)), key=lambda c: c.cpu_s)
        rates.append(file.stat().st_size / 1e6 / cost.cpu_s)
    text = f"{name}: {rates[0]:.0f} MB/s at 10 MB, {rates[1]:.0f} MB/s at 100 MB (target: at least half)"
    return report(text, rates[1] > rates[0] / 2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        steps_of = ['pattern = "training"', 'size = "4KB"']
        results = [
            memory_is_flat(scratch, "all-reduce of 1 and 8 GiB", ['size = "1GiB"'], ['size = "8GiB"']),
            memory_is_flat(
                scratch, "100 and 5,000 steps", [*steps_of, "iterations = 100"], [*steps_of, "iterations = 5000"]
            ),
            all_to_all_fits(scratch),
        ]
        formats = {"x.goal": goal, "nccl.log": nccl, "x.0.et": chakra, "flows.csv": flows}
        results += [import_is_linear(scratch, name, content) for name, content in formats.items()]
    sys.exit(0 if all(results) else 1)
