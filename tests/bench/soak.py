"""Mixed load on real ports, for ten minutes or the seconds given: is memory flat, and is no mbuf lost?

One switch stays up. One generator runs a lossless incast beside a lossy one throughout, while others come and go with
a verified all-reduce, and `ctl` reads and changes the switch.
"""

import json
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from itertools import cycle
from pathlib import Path
from typing import Any

from measuring import SLUICE, report

FABRIC = """
topology = { kind = "leaf-spine", leaves = 3, spines = 2, hosts_per_leaf = 2, host_rate = "2Gbps", loss = 1e-5 }
switch = { buffer = "2MiB", balance = "spray" }
nic = { transport = "rc-ooo", retry_limit = 100 }
[[job]]
name = "lossless"
pattern = "flows"
from = "2,4"
size = "1TB"
nic.cc = "none"
[[job]]
name = "lossy"
pattern = "flows"
from = "2,4"
to = "0"
size = "1TB"
priority = 1
nic.mtu = 1024
[[job]]
name = "visitor"
hosts = "1,3,5"
size = "16MiB"
verify = true
"""
CHANGES = [
    ["link", "leaf0", "spine0", "down"],
    ["set", "switch.ecn.enabled=false"],
    ["link", "leaf0", "spine0", "up"],
    ["set", "switch.ecn.enabled=true"],
    ["counters"],
]


def resident_mb(process: "subprocess.Popen[str]") -> float:
    status = Path(f"/proc/{process.pid}/status").read_text(encoding="ascii").split()
    # Without the rings of memif, which come and go with the peers.
    return int(status[status.index("RssAnon:") + 1]) * 1024 / 1e6


def result_of(process: "subprocess.Popen[str]") -> dict[str, Any]:
    return dict(json.loads(process.communicate()[0])["runs"][0])


def soak(folder: Path, seconds: int) -> list[bool]:
    socket = f"socket=sluice-{uuid.uuid4().hex}"
    ports = "".join(
        f'[[port]]\nhost = {host}\nswitch_device = "net_memif{host},role=server,id={host},{socket}"\n'
        f'host_device = "net_memif{host},id={host},{socket}"\n'
        for host in range(6)
    )
    (folder / "soak.toml").write_text(FABRIC + ports, encoding="ascii")

    def start(name: str, command: str, *options: str) -> "subprocess.Popen[str]":
        words = [command, "soak.toml", "--json", f"--socket={name}", f"--set=run.limit={seconds + 60}s", *options]
        pipe, null = subprocess.PIPE, subprocess.DEVNULL
        return subprocess.Popen([SLUICE, *words], cwd=folder, stdout=pipe, stderr=null, text=True)

    lasting = {"switch": start("switch", "switch"), "generator": start("generator", "gen", "--hosts=0,2,4")}
    memory: dict[str, list[float]] = {name: [] for name in lasting}
    visits = []
    end, changes = time.monotonic() + seconds, cycle(CHANGES)
    while time.monotonic() < end:
        visits.append(result_of(start("visitor", "gen", "--hosts=1,3,5")))
        subprocess.run([SLUICE, "ctl", "--socket=switch", *next(changes)], cwd=folder, check=True, capture_output=True)
        for name, process in lasting.items():
            memory[name].append(resident_mb(process))

    sound = sum(run["status"] == "completed" and run["jobs"][0]["wrong"] == run["leaked_mbufs"] == 0 for run in visits)
    results = [report(f"{sound} of {len(visits)} all-reduces were right and leaked nothing", sound == len(visits))]
    for name, process in reversed(lasting.items()):
        process.send_signal(signal.SIGINT)
        run = result_of(process)
        early, last = memory[name][len(visits) // 5], memory[name][-1]
        counts = ", ".join(f"{run['totals'][key]} {key}" for key in ("packet_hops", "drops", "pauses", "ecn_marks"))
        course = ", ".join(f"{memory[name][len(visits) * fifth // 5 - 1]:.1f}" for fifth in range(1, 6))
        text = f"{name}: {course} MB after each fifth of the time; "
        text += f"{run['leaked_mbufs']} mbufs leaked; {counts}"
        results.append(report(text, last <= 1.01 * early and run["leaked_mbufs"] == 0))
    return results


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if all(soak(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 600)) else 1)
