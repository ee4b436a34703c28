"""Two Soft-RoCE guests on taps in a network namespace, for `sluice switch` to join. Run it for a lab prompt.

Beside them, a second namespace has two veths to the switch: `emulated` for `sluice gen`, and `kernel` at 10.0.0.100.
"""

import os
import queue
import shlex
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
IMAGE = ROOT / "build-guests"
EXAMPLE = ROOT / "examples" / "soft-roce.toml"
SLUICE = os.path.abspath(os.environ.get("SLUICE", ROOT / "build" / "sluice"))
LIFETIME_S = 3600
# With these, TCP segments would reach the switch without their checksums.
OFFLOADS = "csum guest_csum gso host_tso4 host_tso6 host_ecn host_ufo guest_tso4 guest_tso6 guest_ecn guest_ufo"


class Unavailable(Exception):
    """The rig cannot run here."""


def inside(namespace: str, *command: object) -> list[str]:
    return ["ip", "netns", "exec", namespace, *map(str, command)]


def card(number: int, model: str = "virtio-net-pci") -> list[str]:
    """QEMU's options for a NIC on tapN."""
    device = f"{model},netdev=n{number},romfile=,mac=02:00:00:00:00:0{number + 1}"
    if model.startswith("virtio"):
        device += "".join(f",{name}=off" for name in OFFLOADS.split())
    return ["-netdev", f"tap,id=n{number},ifname=tap{number},script=no,downscript=no,vhost=off", "-device", device]


class Guest:
    def __init__(self, number: int, namespace: str, *hardware: str) -> None:
        qemu = f"timeout {LIFETIME_S} qemu-system-x86_64 -accel tcg -cpu max -m 384 -nodefaults -no-user-config"
        command = inside(
            namespace, *qemu.split(), "-display", "none", "-no-reboot", "-serial", "stdio",
            "-kernel", IMAGE / "vmlinuz", "-initrd", IMAGE / "initrd",
            "-append", f"console=ttyS0 quiet loglevel=1 panic=-1 mitigations=off intel_iommu=on guest={number}",
            *hardware,
        )
        pipe = subprocess.PIPE
        self.qemu = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, encoding="latin-1")
        self.lines: queue.Queue[str] = queue.Queue()
        self.is_busy = True
        self.listener = threading.Thread(target=self.listen, daemon=True)
        self.listener.start()

    def close(self) -> None:
        with self.qemu:
            self.qemu.terminate()
            self.listener.join()

    def listen(self) -> None:
        for line in self.qemu.stdout or []:
            self.lines.put(line)

    def start(self, command: str) -> None:
        if self.is_busy:
            self.finish()
        self.is_busy = True
        print(command, file=self.qemu.stdin, flush=True)

    def finish(self, timeout_s: float = 180) -> tuple[int, str]:
        """The exit status and output of the command that was started."""
        output, end = "", time.monotonic() + timeout_s
        try:
            while not (line := self.lines.get(timeout=max(end - time.monotonic(), 0))).startswith("@@ "):
                output += line
        except queue.Empty:
            raise TimeoutError(f"the guest did not finish; it printed:\n{output}") from None
        self.is_busy = False
        return int(line.split()[1]), output

    def run(self, command: str) -> str:
        self.start(command)
        status, output = self.finish()
        if status != 0:
            raise RuntimeError(f"`{command}` exited with {status}:\n{output}")
        return output

    def write(self, name: str, text: str) -> None:
        self.run(f"printf '%s\\n' {shlex.join(text.splitlines())} >{name}")


class Rig(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        if os.geteuid() != 0:
            raise Unavailable("network namespaces need root")
        if not (IMAGE / "initrd").exists():
            raise Unavailable("the guests are not built; run scripts/soft-roce guests")
        try:
            self.wire()
            self.guests = self.start_guests()
            for guest in self.guests:
                self.callback(guest.close)
            for guest in self.guests:
                guest.finish()
        except BaseException:
            self.close()
            raise

    def start_guests(self) -> list[Guest]:
        return [Guest(number, self.fabric, *card(number)) for number in range(2)]

    def add_namespace(self) -> str:
        name = f"sluice-{uuid.uuid4().hex[:8]}"
        if subprocess.run(["ip", "netns", "add", name], capture_output=True).returncode != 0:
            raise Unavailable("cannot make a network namespace here")
        self.callback(lambda: subprocess.run(["ip", "netns", "delete", name]))
        # Otherwise the kernel would speak on interfaces that are Sluice's.
        quiet = "echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6; echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore"
        subprocess.run(inside(name, "sh", "-c", quiet), check=True)
        return name

    def wire(self) -> None:
        self.fabric, self.outside = self.add_namespace(), self.add_namespace()
        if subprocess.run(inside(self.fabric, "ip", "tuntap", "add", "tap0", "mode", "tap")).returncode != 0:
            raise Unavailable("cannot make a tap here")
        in_fabric = [
            "ip tuntap add tap1 mode tap",
            f"ip link add veth2 type veth peer emulated netns {self.outside}",
            f"ip link add veth3 type veth peer kernel netns {self.outside}",
            *(f"ip link set {name} mtu 4200 up" for name in ("tap0", "tap1", "veth2", "veth3")),
        ]
        outside = [
            *(f"ip link set {name} mtu 4200 up" for name in ("emulated", "kernel")),
            "ip address add 10.0.0.100/24 dev kernel",
            "ethtool -K kernel tx off",
        ]
        for namespace, commands in ((self.fabric, in_fabric), (self.outside, outside)):
            subprocess.run(inside(namespace, "sh", "-ec", "\n".join(commands)), check=True, stdout=subprocess.DEVNULL)

    @contextmanager
    def switch(self, scenario: Path, *options: str) -> Iterator["subprocess.Popen[str]"]:
        """It runs from when the guests can reach each other until the end of the block, or until stop()."""
        command = inside(self.fabric, SLUICE, "switch", scenario, f"--set=run.limit={LIFETIME_S}s", *options)
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
            try:
                self.guests[0].run("for try in $(seq 30); do ping -qc1 -W1 10.0.0.2 && exit; done; exit 1")
                yield process
            finally:
                process.kill()

    def both(self, server: str, client: str) -> list[str]:
        """Runs a server in guest 1, and its client in guest 0 when that is ready. Both must succeed."""
        self.guests[1].start(f"timeout 120 {server}")
        attempt = f"sleep 0.5; timeout 120 {client} >out 2>&1 && cat out && exit"
        self.guests[0].start(f"for try in $(seq 20); do {attempt}; done; cat out; exit 1")
        results = [guest.finish() for guest in self.guests]
        if any(status != 0 for status, _ in results):
            raise RuntimeError("\n".join(output for _, output in results))
        return [output for _, output in results]


def stop(switch: "subprocess.Popen[str]") -> str:
    """Returns what it prints."""
    switch.send_signal(signal.SIGINT)
    return switch.communicate()[0]


def lab() -> None:
    print("Starting two guests, 10.0.0.1 and 10.0.0.2 ...", flush=True)
    with Rig() as rig, rig.switch(EXAMPLE, *sys.argv[1:]) as switch:
        print(
            "Type 0 or 1 and a command for that guest; end it with & to go on at once. Ctrl-D ends the lab.\n"
            "    1 ib_write_bw -x 1 --tclass=106 -n 100 &\n"
            "    0 ib_write_bw -x 1 --tclass=106 -n 100 10.0.0.2\n"
            f"In another terminal, try `sluice top`, or `ip netns exec {rig.fabric} tshark -i tap0`.",
            flush=True,
        )
        for line in sys.stdin:
            number, _, command = line.strip().partition(" ")
            if number not in ("0", "1") or not command:
                print("expected 0 or 1, and a command", flush=True)
                continue
            rig.guests[int(number)].start(command + " sleep 1" if command.endswith("&") else command)
            print(rig.guests[int(number)].finish(LIFETIME_S)[1].strip(), flush=True)
        print(stop(switch))


if __name__ == "__main__":
    try:
        lab()
    except (Unavailable, KeyboardInterrupt) as reason:
        sys.exit(str(reason))
