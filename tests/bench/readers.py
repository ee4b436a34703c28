"""Each reader on a large file and on one of ten times the size. Time and memory may grow no faster than the file."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from measuring import SLUICE, Cost, measure, report

Files = dict[str, str | bytes]
RANKS = range(8)
# Beyond the caches, ten times the work takes somewhat more than ten times as long.
MOST_GROWTH = 16


def lines(*parts: str | Iterable[str]) -> str:
    return "".join(line + "\n" for part in parts for line in ([part] if isinstance(part, str) else part))


def varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def chakra(count: int) -> Files:
    def field(number: int, value: int | bytes) -> bytes:
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        return varint(number << 3 | 2) + varint(len(value)) + value

    sized = field(10, field(1, b"comm_type") + field(9, 0)) + field(10, field(1, b"comm_size") + field(9, 4096))
    nodes = [field(1, n + 1) + field(3, 7) + field(5, n) + sized for n in range(count // 2)]
    trace = b"".join(varint(len(message)) + message for message in [field(1, b"0.0.4"), *nodes])
    return {f"t.{rank}.et": trace for rank in (0, 1)}


def goal(count: int) -> Files:
    def block(rank: int, verb: str) -> str:
        steps = (f"s{n}: {verb} {1 - rank} tag {n}\ns{n} requires s{n - 1}" for n in range(1, count))
        return lines(f"rank {rank} {{", "s0: calc 1", steps, "}")

    return {"t.goal": "num_ranks 2\n" + block(0, "send 8b to") + block(1, "recv 8b from")}


def nccl_log(count: int) -> Files:
    call = "AllReduce: opCount 1 sendbuff 0x1 recvbuff 0x2 count 64 datatype 6 op 0 root 0 comm 0xc [nranks=2] stream 0"
    return {"t.log": lines(f"n{n % 2}:7:7 [0] NCCL INFO {call}" for n in range(count))}


def aicb(count: int) -> Files:
    rows = ["layer -1 900 ALLREDUCE 4096 900 ALLREDUCE 4096 900 NONE 0 1"] * (count // 8)
    return {"t.txt": lines("HYBRID_TRANSFORMER model_parallel_NPU_group: 2 all_gpus: 4", str(len(rows)), rows)}


def msccl(count: int) -> Files:
    def gpu(rank: int, kind: str) -> str:
        step = f'type="{kind}" srcbuf="i" srcoff="0" dstbuf="o" dstoff="0" cnt="1"'
        steps = (f'<step s="{n}" {step}/>' for n in range(count // 2))
        return lines(f'<gpu id="{rank}"><tb id="0" send="{1 - rank}" recv="{1 - rank}">', steps, "</tb></gpu>")

    return {"t.xml": f'<algo ngpus="2" nchunksperloop="1" coll="custom">{gpu(0, "s")}{gpu(1, "r")}</algo>'}


def ns3(count: int) -> Files:
    config = "TOPOLOGY_FILE net.txt\nFLOW_FILE flows.txt\nCC_MODE 12\nENABLE_QCN 0\n"
    net = lines("9 1 8", "8", (f"{host} 8 100Gbps 1us 0" for host in RANKS))
    flows = lines(str(count), (f"{n % 8} {(n + 1) % 8} 3 100 1000 {2 + n / 1e6}" for n in range(count)))
    return {"config.txt": config, "net.txt": net, "flows.txt": flows}


def cables(count: int) -> list[tuple[str, str]]:
    """Leaves of 64 hosts, under one spine."""
    hosts = count // 8 // 64 * 64
    return [(f"gpu{n}", f"leaf{n // 64}") for n in range(hosts)] + [(f"leaf{n}", "spine") for n in range(hosts // 64)]


def simai(count: int) -> Files:
    links = cables(count)
    ids = {name: index for index, name in enumerate([*(one for one, _ in links), "spine"])}
    switches = [str(index) for name, index in ids.items() if not name.startswith("gpu")]
    rows = (f"{ids[one]} {ids[other]} 100Gbps 1us 0" for one, other in links)
    return {"net": lines(f"{len(ids)} 1 0 {len(switches)} {len(links)} H100", " ".join(switches), rows)}


def ibnetdiscover(count: int) -> Files:
    def record(port: int, one: str, other: str) -> str:
        kind = "Ca 1 \"H" if one.startswith("gpu") else "Switch 99 \"S"
        return f'{kind}-{one}" # "{one}"\n[0] "S-{other}"[{port + 1}] # "{other}" 4xHDR'

    return {"fabric": lines(record(port, *cable) for port, cable in enumerate(cables(count)))}


def lldpctl(count: int) -> Files:
    seen: dict[str, list[object]] = {}
    for port, (one, other) in enumerate(cables(count)):
        seen.setdefault(other, []).append({f"swp{port}": {"chassis": {one: {"id": {}}}}})
    return {f"{name}.json": json.dumps({"lldp": {"interface": ports}}) for name, ports in seen.items()}


def slurm(count: int) -> Files:
    leaves = count // 8 // 64
    rows = (f"SwitchName=leaf{n} Nodes=gpu[{64 * n}-{64 * n + 63}]" for n in range(leaves))
    return {"topology.conf": lines(rows, f"SwitchName=spine Switches=leaf[0-{leaves - 1}]")}


def sonic(count: int) -> Files:
    ports = [f"Ethernet{n}" for n in range(count // 250)]
    tables = {
        "PORT": {port: {"speed": "100000"} for port in ports},
        "QUEUE": {f"{port}|{queue}": {"scheduler": "s"} for port in ports for queue in range(8)},
        "SCHEDULER": {"s": {"type": "DWRR", "weight": "9"}},
    }
    return {"config_db.json": json.dumps(tables)}


def flow_list(count: int) -> Files:
    return {"t.csv": lines("from,to,size,start_us", (f"{n % 8},{(n + 1) % 8},1000,{n}" for n in range(3 * count)))}


def sizes(count: int) -> Files:
    scenario = 'job.a = { pattern = "poisson", file = "sizes.txt", duration = "100us" }'
    return {"s.toml": scenario, "sizes.txt": lines(f"{n} {n / count}" for n in range(count + 1))}


def htsim(count: int) -> Files:
    rows = (f"{n % 16}->{(n + 1) % 16} id {n + 1} start {n % 1000} size 1000" for n in range(count))
    return {"m.cm": lines("Nodes 16", f"Connections {count}", rows)}


def dot(count: int) -> Files:
    return {"topology.dot": lines("graph G {", (f'"{one}" -- "{other}"' for one, other in cables(count)), "}")}


def nccl_tests(count: int) -> Files:
    size = range(1024, 1024 + count)
    return {"t.log": lines(f"{4 * n} {n} float sum -1 10.0 {n / 2500:.2f} {n / 2500:.2f} 0" for n in size)}


def perftest(count: int) -> Files:
    heading = "#bytes #iterations BW peak[Gb/sec] BW average[Gb/sec]"
    return {"t.log": lines(heading, (f"{4096 + n} 5000 9.00 9.00" for n in range(count)))}


# A command gets the first file, or with * all of them.
READERS: list[tuple[Callable[[int], Files], str]] = [
    *((write, "import trace") for write in (chakra, goal, nccl_log, aicb, msccl, flow_list)),
    *((write, "import cabling *") for write in (dot, ibnetdiscover, lldpctl, slurm)),
    *((write, "busbw -e 4K -n 1 --compare") for write in (nccl_tests, perftest)),
    (sizes, "check"),
    (ns3, "import hpcc"),
    (simai, "import simai"),
    (htsim, "import htsim"),
    (sonic, "import sonic"),
]


def save(write: Callable[[int], Files], count: int, folder: str) -> list[str]:
    files = write(count)
    for name, content in files.items():
        Path(folder, name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(files)


def cost_of(write: Callable[[int], Files], count: int, command: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        # In another process, since a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as pool:
            names = pool.submit(save, write, count, folder).result()
        words = command.removesuffix(" *").split() + (names if "*" in command else names[:1])
        return min((measure([str(SLUICE), *words], Path(folder))[1] for _ in range(3)), key=lambda cost: cost.cpu_s)


def check(write: Callable[[int], Files], command: str, count: int) -> bool:
    small, large = (cost_of(write, each, command) for each in (count, 10 * count))
    times, memory = large.cpu_s / small.cpu_s, large.peak_mb / small.peak_mb
    text = f"{write.__name__:14} {large.cpu_s:5.2f} s and {large.peak_mb:4.0f} MB: {times:4.1f} and {memory:4.1f} times"
    return report(text, max(times, memory) <= MOST_GROWTH)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", help="by default, all")
    parser.add_argument("--count", type=int, default=40_000, help="about the records in the smaller file")
    arguments = parser.parse_args()
    chosen = [each for each in READERS if each[0].__name__ in arguments.readers or not arguments.readers]
    return 0 if all([check(write, command, arguments.count) for write, command in chosen]) else 1


if __name__ == "__main__":
    sys.exit(main())
