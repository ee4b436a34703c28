"""`sluice switch` and `sluice gen` beside dpdk-testpmd, over the same memif ports. It needs two CPUs.

Forwarding: a testpmd on the other CPU sends every frame straight back, so a few hundred circle through both ports.
Sending: testpmd's txonly feeds its rxonly; one generator feeds another, which checks each ICRC and acknowledges.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measuring import SLUICE, report

SECONDS = 2
HEADERS = 58
NEAR_CPU, FAR_CPU = sorted(os.sched_getaffinity(0))[-2:]


def mac(host: int) -> str:
    return f"02:53:48:00:00:0{host}"


class Rig:
    """The commands for one measurement, on sockets of its own."""

    def __init__(self, folder: Path, size: int) -> None:
        self.folder, self.size, self.socket = folder, size, f"sluice-{uuid.uuid4().hex}"

    def memif(self, number: int, role: str) -> str:
        return f"net_memif{number},id={number},role={role},socket={self.socket},bsize=5120,mac={mac(number)}"

    def testpmd(self, cpu: int, role: str, ports: int, *options: str) -> list[str]:
        """It ends when its standard input closes."""
        eal = ["--no-huge", "--no-pci", "--no-shconf", "-m1024", f"--lcores=0@{cpu},1@{cpu}"]
        devices = [f"--vdev={self.memif(number, role)}" for number in range(ports)]
        frames = ["--mbuf-size=5248", "--total-num-mbufs=16384", f"--txpkts={self.size}", "--tx-udp=50000,4791"]
        peers = [f"--eth-peer={number},{mac(1 - number)}" for number in range(ports)]
        return ["dpdk-testpmd", *eal, *devices, "--", "-i", "--no-mlockall", *frames, *peers, *options]

    def sluice(self, cpu: int, command: str, devices: list[str], *options: str) -> list[str]:
        """The modelled rate limits nothing. RoCE's payload is at least 64 bytes."""
        key = "switch_device" if command == "switch" else "host_device"
        path = self.folder / f"{cpu}.toml"
        path.write_text(
            f'topology = {{ hosts = 2, host_rate = "400Gbps" }}\nrun.limit = "30s"\n'
            f'nic = {{ mtu = {max((self.size - HEADERS) // 4 * 4, 64)}, ack_every = 256, cc = "none" }}\n'
            '[[job]]\npattern = "flows"\nsize = "1TB"\n'
            + "".join(f'[[port]]\nhost = {host}\n{key} = "{device}"\n' for host, device in enumerate(devices))
        )
        control = f"--socket={self.folder / str(cpu)}"
        return [str(SLUICE), command, str(path), control, *options, "--", f"--lcores=0@{cpu},1@{cpu}"]


@contextmanager
def running(command: list[str], typed: str = "") -> Iterator["subprocess.Popen[str]"]:
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            time.sleep(1.5)
            type_into(process, typed)
            yield process
        finally:
            process.kill()


def type_into(process: "subprocess.Popen[str]", text: str) -> None:
    assert process.stdin is not None
    process.stdin.write(text)
    process.stdin.flush()


def received_by(testpmd: "subprocess.Popen[str]", size: int) -> float:
    """Frames a second, over all its ports."""
    for _ in range(2):
        type_into(testpmd, "show port stats all\n")
        time.sleep(SECONDS)
    output = testpmd.communicate("quit\n")[0]
    frames, octets = re.findall(r"RX-packets: (\d+) .* RX-bytes: +(\d+)", output)[-1]
    if round(int(octets) / int(frames)) != size:
        raise SystemExit(f"testpmd's frames are not {size} B long")
    rates = re.findall(r"Rx-pps: +(\d+)", output)
    return sum(map(float, rates[len(rates) // 2:]))


def forwarding_rate(rig: Rig, ours: bool) -> float:
    switch = rig.sluice(NEAR_CPU, "switch", [rig.memif(number, "server") for number in (0, 1)])
    forwarder = running(switch) if ours else running(rig.testpmd(NEAR_CPU, "server", 2), "set fwd mac\nstart\n")
    mirror = rig.testpmd(FAR_CPU, "client", 2, "--forward-mode=macswap", "--port-topology=loop")
    with forwarder, running(mirror, "start tx_first 8\n") as process:
        return received_by(process, rig.size)


def txonly_rate(rig: Rig) -> float:
    with running(rig.testpmd(FAR_CPU, "server", 1), "set fwd rxonly\nstart\n") as sink:
        with running(rig.testpmd(NEAR_CPU, "client", 1), "set fwd txonly\nstart\n"):
            return received_by(sink, rig.size)


def generator_rate(rig: Rig) -> float:
    def sample() -> tuple[int, float]:
        command = [str(SLUICE), "ctl", f"--socket={rig.folder / str(NEAR_CPU)}", "counters"]
        (sent,) = re.findall(r"tx_prio3_packets: (\d+)", subprocess.check_output(command, text=True))
        return int(sent), time.monotonic()

    devices = [rig.memif(0, "server"), rig.memif(0, "client")]
    with running(rig.sluice(FAR_CPU, "gen", devices, "--hosts=0")):
        with running(rig.sluice(NEAR_CPU, "gen", devices, "--hosts=1")):
            before, start = sample()
            time.sleep(SECONDS)
            after, end = sample()
    return (after - before) / (end - start)


def compare(what: str, ours: float, theirs: float) -> bool:
    text = f"{what}: {ours / 1e6:.2f} Mpps, testpmd {theirs / 1e6:.2f}; ratio {ours / theirs:.2f} (target: 0.9)"
    return report(text, ours >= 0.9 * theirs)


def main() -> int:
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for size in (64, 1082, 4154):
            ours, theirs = (forwarding_rate(Rig(folder, size), each) for each in (True, False))
            results.append(compare(f"forwarding {size} B", ours, theirs))
        for size in (122, 1082, 4154):
            ours, theirs = generator_rate(Rig(folder, size)), txonly_rate(Rig(folder, size))
            results.append(compare(f"sending {size} B", ours, theirs))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
