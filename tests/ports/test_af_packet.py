"""The switch between Linux hosts and generators, over veth pairs in namespaces that the tests make."""

import re
import subprocess
import sys

LEAF_SPINE = 'topology = { kind = "leaf-spine", leaves = 3, spines = 2, hosts_per_leaf = 1, host_rate = "1Gbps" }\n'
ALL_REDUCE = '[[job]]\nhosts = "0-1"\nsize = "4MiB"\nverify = true\n'

RECEIVER = """
import hashlib, socket
server = socket.create_server(("", 5001))
server.settimeout(30)
print(flush=True)
with server.accept()[0].makefile("rb") as stream:
    print(hashlib.sha256(stream.read()).hexdigest())
"""

SENDER = """
import hashlib, os, socket
data = os.urandom(10_000_000)
with socket.create_connection(("10.0.0.102", 5001), timeout=30) as connection:
    connection.sendall(data)
print(hashlib.sha256(data).hexdigest())
"""

# Random frames, RoCE cut short, and more source addresses than the table holds.
NOISE = """
import random, socket, time
chance = random.Random(1)
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
wire.bind(("eth0", 0))
roce = bytes.fromhex("025348000000020000000009080045020fff000040004011" + "00" * 12 + "12b7" + "0fff0000" + "0a" * 12)
for index in range(30_000):
    wire.send(roce[: chance.randint(14, len(roce))] if index % 10 == 0 else chance.randbytes(chance.randint(14, 200)))
    if index % 200 == 0:
        time.sleep(0.005)
"""


# It ignores pauses, sends priority 3 to host 0 until it sees one, and then prints every PFC frame's mask and time.
PAUSE_WATCHER = """
import socket, struct
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(0x8808))
wire.bind(("eth0", 0x8808))
for _ in range(600):
    wire.send(bytes.fromhex("02534800000002534800000108004568") + bytes(1400))
wire.settimeout(30)
while True:
    mask, *quanta = struct.unpack_from("!9H", wire.recv(100), 16)
    print(mask, quanta[3], flush=True)
"""


def ports(count, extra=lambda host: ""):
    return "".join(
        f'[[port]]\nhost = {host}\nswitch_device = "net_af_packet{host},iface=sw{host}"\n'
        f'host_device = "net_af_packet0,iface=eth0"\n{extra(host)}\n'
        for host in range(count)
    )


def test_linux_hosts_ping_and_talk_tcp_through_a_leaf_spine(sluice, launch, network):
    first, second, _ = (network.add_host(f"10.0.0.{101 + n}/24", f"fd53::{101 + n}/64") for n in range(3))
    switch = launch("switch", sluice.scenario(LEAF_SPINE + ports(3)), within=network.switch).wait_for("link is up", 3)
    for address in ("10.0.0.102", "10.0.0.103", "fd53::102"):
        output = network.run(first, "ping", "-c", "3", "-i", "0.05", "-w", "20", "-Q", "0x68", address)
        assert "ttl=64" in output and "DUP" not in output

    command = ["ip", "netns", "exec", second, "timeout", "60", sys.executable, "-c", RECEIVER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as receiver:
        receiver.stdout.readline()
        assert network.run(first, sys.executable, "-c", SENDER) == receiver.stdout.read()
    assert switch.stop()["totals"]["packet_hops"] > 3 * 10_000_000 / 4200


def test_all_reduce_between_generators_with_their_own_addresses(sluice, launch, network):
    hosts = [network.add_host(), network.add_host()]
    addresses = ports(2, lambda host: f'mac = "02:00:00:00:00:0{host + 1}"\nip = "10.0.0.{50 + host}"')
    scenario = sluice.scenario(LEAF_SPINE + ALL_REDUCE + addresses)
    launch("switch", scenario, within=network.switch)
    generators = [launch("gen", scenario, "--hosts", number, within=host) for number, host in enumerate(hosts)]
    assert [generator.result()["jobs"][0]["wrong"] for generator in generators] == [0, 0]


def test_all_reduce_through_a_linux_router(sluice, launch, network):
    hosts = [network.add_host(), network.add_host()]
    network.run(network.switch, "sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward")
    for number in range(2):
        network.run(network.switch, "ip", "address", "add", f"10.0.{number}.254/24", "dev", f"sw{number}")
    routed = ports(2, lambda host: f'ip = "10.0.{host}.1"\ngateway = "10.0.{host}.254"')
    scenario = sluice.scenario(LEAF_SPINE + ALL_REDUCE + routed)
    generators = [launch("gen", scenario, "--hosts", number, within=host) for number, host in enumerate(hosts)]
    assert [generator.result()["jobs"][0]["wrong"] for generator in generators] == [0, 0]


def test_a_gateway_that_does_not_answer_is_given_up_at_the_stall_timeout(sluice, launch, network):
    host = network.add_host()
    routed = ports(2, lambda host: f'ip = "10.0.{host}.1"\ngateway = "10.0.{host}.254"')
    scenario = sluice.scenario(LEAF_SPINE + ALL_REDUCE + routed)
    generator = launch("gen", scenario, "--hosts=0", "--set=run.stall_timeout=1s", within=host)
    assert generator.child.wait(30) == 1
    assert "waiting for host0's gateway 10.0.0.254 to answer ARP" in generator.log.read_text()
    assert "host0's gateway 10.0.0.254 did not answer ARP" in generator.log.read_text()


def test_after_noise_the_generator_still_answers_arp_and_neighbour_solicitations(sluice, launch, network):
    ours, _, theirs = network.add_host(), network.add_host(), network.add_host("10.0.0.103/24", "fd53::103/64")
    scenario = sluice.scenario(LEAF_SPINE + ALL_REDUCE + ports(3))
    switch = launch("switch", scenario, within=network.switch).wait_for("link is up", 3)
    launch("gen", scenario, "--hosts", 0, within=ours).wait_for("the jobs start")
    network.run(theirs, sys.executable, "-c", NOISE)
    for address in ("10.0.0.1", "fd53::1"):
        for _ in range(10):
            network.run(theirs, "ping", "-c", "1", "-W", "0.3", address, check=False)
            if neighbour := network.run(theirs, "ip", "neighbour", "show", address, "nud", "reachable"):
                break
        assert "02:53:48:00:00:00" in neighbour
    assert switch.stop()["totals"]["drops_by_cause"]["malformed"] > 0


def test_doctor_tells_a_looped_pair_from_two_loose_ends(sluice, network):
    host = network.add_host()
    network.add_host()
    network.run(host, "ip", "link", "set", "eth0", "netns", network.switch)
    network.run(network.switch, "ip", "link", "set", "eth0", "up")
    doctor = [sluice.binary, "doctor", "--loop", "net_af_packet0,iface=sw0"]
    network.run(network.switch, "ip", "link", "set", "sw0", "promisc", "on")
    report = network.run(network.switch, *doctor, "net_af_packet1,iface=eth0")
    flags = [network.run(network.switch, "ip", "link", "show", name) for name in ("sw0", "eth0")]
    assert ["PROMISC" in each for each in flags] == [True, False]
    assert report.count("PFC frames leave and arrive") == 2
    assert "of 4154 B frames" in report and "Paced at" in report
    assert all(subject in report for subject in ("hugepages", "IOMMU", "isolated cores", "poll gaps"))
    assert "no frame arrives" in network.run(network.switch, *doctor, "net_af_packet1,iface=sw1", check=False)
    network.run(network.switch, "ip", "link", "set", "eth0", "mtu", "1500")
    assert "of 1082 B frames" in network.run(network.switch, *doctor, "net_af_packet1,iface=eth0")


def test_a_signal_lifts_the_pauses_that_the_switch_holds(sluice, launch, network):
    _, sender = network.add_host(), network.add_host()
    stuck = '[[event]]\nlink = ["host0", "switch0"]\nrate = "1Mbps"\n'
    text = 'topology = { hosts = 2, host_rate = "100Mbps" }\nswitch = { buffer = "1MiB", headroom = "400KB" }\n'
    switch = launch("switch", sluice.scenario(text + stuck + ports(2)), within=network.switch).wait_for("link is up", 2)
    command = ["ip", "netns", "exec", sender, "timeout", "60", sys.executable, "-c", PAUSE_WATCHER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
        assert watcher.stdout.readline() == "8 65535\n"
        # On a slow machine the queue may drain and fill again first.
        counted = switch.stop()["totals"]["pause_frames"]
        frames = ["8 65535\n"] + [watcher.stdout.readline() for _ in range(counted - 1)]
        if frames[-1] == "8 65535\n":
            frames.append(watcher.stdout.readline())
        watcher.terminate()
    assert frames[-1] == "8 0\n" and set(frames) == {"8 65535\n", "8 0\n"}


def test_a_tap_carries_ping(sluice, launch, network):
    far, near = network.add_host("10.0.0.101/24"), network.add_namespace()
    text = "topology.hosts = 2\nnic.mtu = 1024\n" + ports(1)
    text += '[[port]]\nhost = 1\nswitch_device = "net_tap0,iface=tap0"\n'
    switch = launch("switch", sluice.scenario(text), within=network.switch).wait_for("link is up", 2)
    network.run(network.switch, "ip", "link", "add", "near0", "link", "tap0", "netns", near, "type", "macvlan")
    network.run(near, "ip", "address", "add", "10.0.0.102/24", "dev", "near0")
    network.run(near, "ip", "link", "set", "near0", "up")
    assert "3 received" in network.run(far, "ping", "-c", "3", "-i", "0.05", "-w", "20", "-s", "1400", "10.0.0.102")
    assert switch.stop()["leaked_mbufs"] == 0


def test_the_manuals_bench_on_veth_pairs(sluice, runtime, network):
    (script,) = re.findall(r"^```sh\n(.*?)^```", (sluice.root / "docs/lab-bench.md").read_text(), re.M | re.S)
    # The fixture makes and deletes the namespaces.
    script = re.sub(r"ip netns (add|delete) .*", "", script).replace(" bench ", f" {network.switch} ")
    script = script.replace(" ends", f" {network.add_namespace()}")
    script = "set -e\n" + script.replace(" sluice ", f" timeout 100 {sluice.binary} ")
    result = subprocess.run(["bash", "-c", script], cwd=sluice.root, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    generator, switch = result.stdout.split("\nvariant ")
    assert "CNPs received" in generator and "ECN marks" not in generator
    assert re.search(r"ECN marks +[1-9]", switch)
