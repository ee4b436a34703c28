"""`sluice switch` and `sluice gen` beside dpdk-testpmd, on the same ports. It needs two CPUs.

Arguments pick among the parts: forwarding, sending, zero_copy, shaping and latency.
docs/performance.md describes them.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median, quantiles

from measuring import INSTRUMENTS, SLUICE, report, zero_copy_ports

ROUNDS = int(os.environ.get("ROUNDS", 5))
HEADERS, OVERHEAD = 58, 24
NEAR_CPU, FAR_CPU = sorted(os.sched_getaffinity(0))[-2:]


def mac(host: int) -> str:
    return f"02:53:48:00:00:0{host}"


class Rig:
    """The commands for one measurement, on sockets of its own."""

    def __init__(self, folder: Path, size: int, gbps: float | None = None) -> None:
        """Without a rate, the modelled one is 150 Mpps, and limits nothing."""
        self.folder, self.size, self.socket = folder, size, f"sluice-{uuid.uuid4().hex}"
        self.gbps = gbps or (size + OVERHEAD) * 1.2

    def memif(self, number: int, role: str) -> str:
        return f"net_memif{number},id={number},role={role},socket={self.socket},bsize=5120,mac={mac(number)}"

    def memifs(self, role: str, ports: int = 2) -> list[str]:
        return [self.memif(number, role) for number in range(ports)]

    def testpmd(self, cpu: int, ports: list[str], *options: str) -> list[str]:
        """It ends when its standard input closes."""
        eal = ["--no-huge", "--no-pci", "--no-shconf", "--no-telemetry", "-m1024", f"--lcores=0@{cpu},1@{cpu}"]
        devices = [f"--vdev={port}" for port in ports]
        frames = ["--mbuf-size=5248", "--total-num-mbufs=16384", f"--txpkts={self.size}", "--tx-udp=50000,4791"]
        peers = [f"--eth-peer={number},{mac(1 - number)}" for number in range(len(ports))]
        return ["dpdk-testpmd", *eal, *devices, "--", "-i", "--no-mlockall", *frames, *peers, *options]

    def sluice(self, cpu: int, command: str, devices: list[str], *options: str) -> list[str]:
        """RoCE's payload is at least 64 bytes."""
        key = "switch_device" if command == "switch" else "host_device"
        path = self.folder / f"{cpu}.toml"
        path.write_text(
            f'topology = {{ hosts = 2, host_rate = "{self.gbps:.3f}Gbps" }}\nrun.limit = "{40 + 20 * ROUNDS}s"\n'
            'switch.lossless = [0, 3]\nlive.timeout_floor = "10s"\n'
            f'nic = {{ mtu = {max((self.size - HEADERS) // 4 * 4, 64)}, ack_every = 256, cc = "none" }}\n'
            + ('[[job]]\npattern = "flows"\nsize = "1TiB"\n' if command == "gen" else "")
            + "".join(f'[[port]]\nhost = {host}\n{key} = "{device}"\n' for host, device in enumerate(devices))
        )
        control = f"--socket={self.folder / str(cpu)}"
        return [str(SLUICE), command, str(path), control, *options, "--", "--no-telemetry", f"--lcores=0@{cpu},1@{cpu}"]


class Programs(ExitStack):
    """Those of one measurement. The last that was started with `counts` says how many frames it has received."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        self.started: list[subprocess.Popen[str]] = []
        self.environment: dict[str, str] | None = None

    def start(self, command: list[str], typed: str = "", counts: int = 0) -> None:
        """`counts` is its number of ports."""
        pipe = subprocess.PIPE
        unbuffered = ["stdbuf", "-oL", *command]
        process = subprocess.Popen(
            unbuffered, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True, env=self.environment
        )
        self.enter_context(process)
        self.callback(process.kill)
        self.started.append(process)
        if counts:
            self.counter, self.ports = process, counts
        time.sleep(2)
        print(typed, end="", file=process.stdin, flush=True)

    def signal(self, which: int) -> None:
        for process in self.started:
            process.send_signal(which)

    def received(self) -> tuple[int, float]:
        """So far, and the time."""
        if self.environment:
            count = Path(self.environment["FRAME_COUNT"]).read_bytes()
            return int.from_bytes(count, sys.byteorder), time.monotonic()
        assert self.counter.stdout is not None
        print("show port stats all", file=self.counter.stdin, flush=True)
        matches = filter(None, map(re.compile(r"RX-packets: (\d+) .*RX-bytes: +(\d+)").search, self.counter.stdout))
        counts = [(int(match[1]), int(match[2])) for match in islice(matches, self.ports)]
        frames, octets = map(sum, zip(*counts))
        # The bytes of a burst are counted before its frames.
        if abs(octets / self.size - frames) > 256 + frames / 1000:
            raise SystemExit(f"{frames} frames of {octets} B in all are not those of {self.size} B that should come")
        return frames, time.monotonic()

    def wait_for_traffic(self) -> None:
        for _ in range(20):
            time.sleep(0.5)
            if self.received()[0] > 100_000:
                return
        raise SystemExit("no frames come")

    def rate(self, seconds: float) -> float:
        """Frames a second. The programs are stopped before and after."""
        self.signal(signal.SIGCONT)
        time.sleep(0.03)
        before, start = self.received()
        time.sleep(seconds)
        after, end = self.received()
        self.signal(signal.SIGSTOP)
        return (after - before) / (end - start)


def instrument(cpu: int, *words: str) -> list[str]:
    return ["taskset", "-c", str(cpu), str(INSTRUMENTS), *words]


def start_forwarder(programs: Programs, rig: Rig, ours: bool) -> None:
    if ours:
        programs.start(rig.sluice(NEAR_CPU, "switch", rig.memifs("server")))
    else:
        programs.start(rig.testpmd(NEAR_CPU, rig.memifs("server"), "--no-flush-rx"), "set fwd mac\nstart\n")


def start_forwarding(programs: Programs, rig: Rig, ours: bool) -> None:
    start_forwarder(programs, rig, ours)
    mirror = rig.testpmd(FAR_CPU, rig.memifs("client"), "--forward-mode=macswap", "--port-topology=loop")
    programs.start(mirror, "start tx_first 24\n", counts=2)


def start_sending(programs: Programs, rig: Rig, ours: bool) -> None:
    devices = [rig.memif(0, "server"), rig.memif(0, "client")]
    programs.start(instrument(FAR_CPU, "sink", devices[0]), counts=1)
    if ours:
        programs.start(rig.sluice(NEAR_CPU, "gen", devices, "--hosts=1"))
    else:
        programs.start(rig.testpmd(NEAR_CPU, devices[1:]), "set fwd txonly\nstart\n")


def start_without_copies(command: str, programs: Programs, rig: Rig, ours: bool) -> None:
    is_switch = command == "switch"
    programs.environment = zero_copy_ports(rig.folder / rig.socket, "loop" if is_switch else "sink", rig.size)
    devices = ["net_null0", "net_null1"]
    if ours:
        programs.start(rig.sluice(NEAR_CPU, command, devices, *([] if is_switch else ["--hosts=1"])))
    elif is_switch:
        programs.start(rig.testpmd(NEAR_CPU, devices, "--no-flush-rx"), "set fwd mac\nstart\n")
    else:
        programs.start(rig.testpmd(NEAR_CPU, devices[1:], "--tx-udp=50000,9"), "set fwd txonly\nstart\n")


@contextmanager
def both(folder: Path, size: int, start: Callable[[Programs, Rig, bool], None]) -> Iterator[tuple[Programs, Programs]]:
    """Sluice and testpmd, ready to take turns. Turns are short, since a shared machine's speed keeps changing."""
    with Programs(size) as sluice, Programs(size) as testpmd:
        for programs in (sluice, testpmd):
            start(programs, Rig(folder, size), programs is sluice)
            programs.wait_for_traffic()
            programs.signal(signal.SIGSTOP)
        yield sluice, testpmd


def after_rest(programs: Programs) -> float:
    """A hypervisor may move cores that have been idle."""
    time.sleep(0.01)
    return programs.rate(0.03)


def turns_near_best(sluice: Programs, testpmd: Programs) -> list[tuple[float, float]]:
    """When the two cores are far apart, the copy dominates and any program scores near 1.

    They can move at any time, so testpmd must be near its best both before Sluice's turn and after it.
    """
    least = 0.8 * sorted(after_rest(testpmd) for _ in range(60 * ROUNDS))[-3]
    pairs: list[tuple[float, float]] = []
    deadline, latest = time.monotonic() + 12 * ROUNDS, 0.0
    while len(pairs) < 10 * ROUNDS and time.monotonic() < deadline:
        ours = sluice.rate(0.05) if latest >= least else None
        latest = testpmd.rate(0.05) if ours is not None else after_rest(testpmd)
        if ours is not None and latest >= least:
            pairs.append((ours, latest))
    return pairs


def over_memif(folder: Path, what: str, size: int, start: Callable[[Programs, Rig, bool], None]) -> bool:
    with both(folder, size, start) as programs:
        pairs = turns_near_best(*programs)
    if len(pairs) < 10:
        return report(f"{what} {size} B: testpmd was near its best in only {len(pairs)} turns; raise ROUNDS", False)
    ours, theirs = (median(rates) / 1e6 for rates in zip(*pairs))
    low, ratio, high = quantiles(one / other for one, other in pairs)
    target = 0.75 if size < 1000 else 0.9
    return report(
        f"{what} {size} B: {ours:.2f} Mpps, testpmd {theirs:.2f}, in {len(pairs)} turns; "
        f"ratio {ratio:.2f}, quartiles {low:.2f} and {high:.2f} (target: {target})",
        ratio >= target,
    )


def forwarding(folder: Path) -> list[bool]:
    return [over_memif(folder, "forwarding", size, start_forwarding) for size in (64, 1082, 4154)]


def sending(folder: Path) -> list[bool]:
    return [over_memif(folder, "sending", size, start_sending) for size in (122, 1082, 4154)]


def zero_copy(folder: Path) -> list[bool]:
    def holds(command: str, size: int, aim: int) -> bool:
        pairs = []
        # Each round starts anew, since the generator gets through the largest job in seconds.
        for _ in range(ROUNDS):
            with both(folder, size, partial(start_without_copies, command)) as (sluice, testpmd):
                pairs += [(sluice.rate(0.05), testpmd.rate(0.05)) for _ in range(10)]
        ours, theirs = (median(rates) / 1e6 for rates in zip(*pairs))
        gbps = ours * (size + OVERHEAD) * 8e-3
        return report(
            f"{command} without copies, {size} B: {gbps:.0f} Gb/s (aim: {aim}); "
            f"{ours:.1f} Mpps, testpmd {theirs:.1f}; ratio {median(one / other for one, other in pairs):.2f}",
            gbps >= aim,
        )

    cases = [("switch", 1082, 100), ("switch", 4154, 800), ("gen", 1082, 100), ("gen", 4154, 400)]
    return [holds(*case) for case in cases]


def shaping(folder: Path) -> list[bool]:
    def holds(gbps: float, size: int) -> bool:
        with Programs(size) as programs:
            start_forwarding(programs, Rig(folder, size, gbps), True)
            time.sleep(0.5)
            each_way = programs.rate(5) / 2
        error = each_way * (size + OVERHEAD) * 8e-9 / gbps - 1
        return report(f"shaping {size} B to {gbps} Gb/s: {error:+.2%} (target: 1%)", abs(error) <= 0.01)

    return [holds(0.1, 64), holds(1, 1082), holds(10, 4154)]


def latency(folder: Path) -> list[bool]:
    def round_trips(ours: bool) -> dict[str, float]:
        rig = Rig(folder, 64)
        with Programs(rig.size) as programs:
            start_forwarder(programs, rig, ours)
            command = instrument(FAR_CPU, "latency", *rig.memifs("client"))
            output = subprocess.check_output(command)
        return dict(json.loads(output))

    pairs = [(round_trips(True), round_trips(False)) for _ in range(ROUNDS)]
    for which in ("p50", "p99"):
        ours, theirs = (median(run[which] for run in runs) for runs in zip(*pairs))
        report(f"latency {which}: {ours:.2f} us there and back, testpmd {theirs:.2f}; {ours - theirs:+.2f} us", True)
    return []


def main() -> int:
    parts = {part.__name__: part for part in (forwarding, sending, zero_copy, shaping, latency)}
    with tempfile.TemporaryDirectory() as scratch:
        results = [holds for name in sys.argv[1:] or parts for holds in parts[name](Path(scratch))]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
