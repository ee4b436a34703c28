"""Scenarios and neighbours that several files of tests share."""

import json
import re
import subprocess
import sys
import uuid

PROFILES = ["mlx5", "ice", "i40e", "ixgbe", "bnxt"]

# Sends COUNT frames of 4 KB with DSCP 26 from host 0 to host 1, GAP seconds apart, and reads no pause.
RAW_SENDER = """
import socket, sys, time
interface, count, gap, size = sys.argv[1], int(sys.argv[2]), float(sys.argv[3]), int(sys.argv[4])
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
wire.bind((interface, 0))
frame, start = bytes.fromhex("02534800000102534800000008004568").ljust(size, bytes(1)), time.monotonic()
for index in range(count):
    while time.monotonic() < start + index * gap:
        pass
    try:
        wire.send(frame)
    except OSError:  # a full tap says so, and counts the frame
        pass
"""


def send_raw(network, namespace, count, gap=0.0, size=4000, interface="eth0"):
    network.run(namespace, sys.executable, "-c", RAW_SENDER, interface, str(count), str(gap), str(size))


def cables(*ends):
    """A [[port]] for each pair of the switch's device and the host's. Either may be None."""
    return "".join(
        f"[[port]]\nhost = {host}\n"
        + "".join(f'{side}_device = "{device}"\n' for side, device in zip(("switch", "host"), pair) if device)
        for host, pair in enumerate(ends)
    )


def memif_cables(count=2):
    socket = f"socket=sluice-{uuid.uuid4().hex}"
    ends = ((f"net_memif{n},role=server,id={n},{socket}", f"net_memif{n},id={n},{socket}") for n in range(count))
    return cables(*ends)


def veth_cables(network, driver="af_packet", mtu=4200):
    """Returns the hosts' namespace too, which has host0 and host1."""
    ends = network.add_namespace()
    for n in range(2):
        pair = f"ip link add sw{n} mtu {mtu} up type veth peer name host{n} mtu {mtu} netns {ends}"
        network.run(network.switch, *pair.split())
        network.run(ends, "ip", "link", "set", f"host{n}", "up")
    return ends, cables(*((f"net_{driver}{n},iface=sw{n}", f"net_af_packet{n + 2},iface=host{n}") for n in range(2)))


def write_of(size, rate, more=""):
    """From host 0 to host 1."""
    job = f'job.w = {{ pattern = "flows", from = 0, to = 1, size = "{size}" }}'
    return f'topology = {{ hosts = 2, host_rate = "{rate}" }}\n{job}\n{more}\n'


def counters(sluice, name):
    """Of each port of the switch at the socket `control`."""
    text = sluice.call("ctl", "--socket=control", "counters").stdout
    return [int(value) for value in re.findall(rf"\b{name}: (\d+)", text)]


def ctl(sluice, *words):
    """The answer of the switch at the socket `control`."""
    result = sluice.call("ctl", "--socket=control", "--json", *words)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def tshark_rows(file, condition, *names):
    command = ["tshark", "-r", file, "-oip.check_checksum:true", "-Y", condition, "-Tfields"]
    output = subprocess.run(command + [f"-e{name}" for name in names], capture_output=True, text=True, check=True)
    return [line.split("\t") for line in output.stdout.splitlines()]


def drops_of(run):
    return {cause: count for cause, count in run["totals"]["drops_by_cause"].items() if count}


def findings_of(run, kind):
    return [finding["text"] for finding in run["findings"] if finding["kind"] == kind]
