"""Routed ports, between Linux hosts in namespaces that the tests make, and between generators."""

import csv
import re
import subprocess
import sys

import pytest

from benches import ctl, drops_of, findings_of, memif_cables, tshark_rows
from test_af_packet import LEAF_SPINE, RECEIVER, SENDER


def subnet(number):
    return f'switch_ip = "10.0.{number}.254/24"\nswitch_ipv6 = "fd00:{number}::fe/64"\n'


def with_keys(cables, keys):
    """Adds keys(host) to each [[port]]."""
    return re.sub(r"host = (\d+)\n", lambda match: match[0] + keys(int(match[1])), cables)


class LinuxBench:
    """Each host is on a leaf of its own. The first is in subnet 1, and the other two share subnet 0."""

    def __init__(self, sluice, launch, network):
        text, self.network = LEAF_SPINE, network
        for host, number in enumerate((1, 0, 0)):
            namespace = network.add_host(f"10.0.{number}.{101 + host}/24", f"fd00:{number}::{101 + host}/64")
            for gateway in (f"10.0.{number}.254", f"fd00:{number}::fe"):
                network.run(namespace, "ip", "route", "add", "default", "via", gateway)
            text += f'[[port]]\nhost = {host}\nswitch_device = "net_af_packet{host},iface=sw{host}"\n' + subnet(number)
        options = ["--socket=control", "--out=out", "--capture=all", "--snaplen=1400", "--cores=2"]
        self.switch = launch("switch", sluice.scenario(text), *options, within=network.switch).wait_for("link is up", 3)
        self.capture = sluice.folder / "out" / "capture.pcapng"

    def run(self, host, command, check=True):
        return self.network.run(self.network.hosts[host], *command.split(), check=check)

    def ping(self, host, arguments):
        """The TTLs of its two answers."""
        return re.findall(r"ttl=(\d+)", self.run(host, f"ping -c 2 -i 0.05 -w 20 {arguments}"))[:2]


@pytest.fixture
def linux(sluice, launch, network):
    return LinuxBench(sluice, launch, network)


def test_linux_hosts_are_one_hop_apart_across_a_leaf_spine(sluice, network, linux):
    for address in ("10.0.0.102", "fd00:0::103", "-s 4001 10.0.0.103", "-s 9000 fd00:0::102"):
        assert linux.ping(0, address) == ["63", "63"]
    for address in ("10.0.0.103", "fd00:0::103", "-s 4001 -t 1 10.0.0.254", "10.0.1.254", "-s 33 fd00:1::fe"):
        assert linux.ping(1, address) == ["64", "64"]
    assert "02:53:47:00:00:00 router" in linux.run(0, "ip neighbour show fd00:1::fe")

    command = ["ip", "netns", "exec", network.hosts[1], "timeout", "60", sys.executable, "-c", RECEIVER]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as receiver:
        receiver.stdout.readline()
        sender = SENDER.replace("10_000_000", "500_000")
        assert network.run(network.hosts[0], sys.executable, "-c", sender) == receiver.stdout.read()

    macs = [linux.run(host, "cat /sys/class/net/eth0/address").strip() for host in range(3)]
    neighbours = ctl(sluice, "neighbours")["neighbours"]
    known = {(each["node"], each["address"], each["mac"], each["peer"]) for each in neighbours}
    assert {("leaf0", "10.0.0.102", macs[1], "host1"), ("leaf0", "fd00::103", macs[2], "host2")} <= known
    assert drops_of(linux.switch.stop()) == {}
    # The first host heard nobody but its gateway, and its leaf's LLDP.
    heard = tshark_rows(linux.capture, 'frame.interface_name == "leaf0>host0" && !lldp', "eth.src")
    assert {source for (source,) in heard} == {"02:53:47:00:00:00"}


def test_traceroute_and_ping_are_told_why_a_packet_went_no_further(sluice, linux):
    def hops(address):
        return re.findall(r"^ *\d+ +(\S+).*?(!\w+)?$", linux.run(0, f"traceroute -n -q1 -N1 -w20 {address}"), re.M)

    assert hops("10.0.0.102") == [("10.0.1.254", ""), ("10.0.0.102", "")]
    assert hops("fd00::103") == [("fd00:1::fe", ""), ("fd00::103", "")]
    assert hops("10.0.0.254") == [("10.0.0.254", "")]
    assert hops("fd00::fe") == [("fd00::fe", "")]
    for address, answer in [
        ("-t 1 -s 2000 fd00::102", "From fd00:1::fe icmp_seq=1 Time exceeded: Hop limit"),
        ("10.0.9.1", "From 10.0.1.254 icmp_seq=1 Destination Net Unreachable"),
        ("fd00:9::1", "Destination unreachable: No route"),
        ("10.0.0.9", "Destination Host Unreachable"),
        ("fd00::9", "Destination unreachable: Address unreachable"),
    ]:
        assert answer in linux.run(0, f"ping -n -c 1 -W 20 {address}", check=False)
    run = linux.switch.stop()
    assert drops_of(run) == {"ttl_expired": 3, "no_service": 2, "no_route": 2, "no_neighbour": 2}
    assert "time to live ran out (ttl_expired), at leaf0's port to host0" in "".join(findings_of(run, "loss"))
    with open(sluice.folder / "out" / "ports.csv") as table:
        assert sum(int(row["drops_no_neighbour"]) for row in csv.DictReader(table)) == 2
    assert run["leaked_mbufs"] == 0
    faulty = "_ws.malformed || _ws.expert.group == Checksum"
    assert tshark_rows(linux.capture, f"eth.src == 02:53:47:00:00:00 && ({faulty})", "frame.number") == []


def generators_in(subnets):
    def keys(host):
        number = subnets[host]
        return subnet(number) + f'ip = "10.0.{number}.{host + 1}"\nipv6 = "fd00:{number}::{host + 1}"\n'

    return with_keys(memif_cables(len(subnets)), keys)


@pytest.mark.parametrize("nic", ["", 'ip = "ipv6"\nvlan = 7\ncc = "hpcc"'], ids=["ipv4", "ipv6-vlan-telemetry"])
def test_the_same_file_serves_the_switch_its_generators_and_the_virtual_clock(sluice, launch, nic):
    head = f'{LEAF_SPINE}live.timeout_floor = "500ms"\n[nic]\n{nic}\n[[job]]\nsize = "300KB"\nverify = true\n'
    scenario = sluice.scenario(head + generators_in((1, 2, 2)))
    switch = launch("switch", scenario, "--capture=host0").wait_for("switching")
    early = launch("gen", scenario, "--hosts=0").wait_for("the jobs start")
    for generator in (launch("gen", scenario, "--hosts=1-2"), early):
        run = generator.result()
        assert (run["jobs"][0]["wrong"], run["totals"]["retransmits"], drops_of(run)) == (0, 0, {})
    assert drops_of(switch.stop()) == {}
    assert re.search(r"ICRC +[1-9]\d+ good, 0 bad, 0 unchecked", sluice.call("pcap", "stats", "capture.pcapng").stdout)
    if not nic:
        names = ["frame.interface_name", "ip.ttl", "ip.checksum.status"]
        rows = tshark_rows(sluice.folder / "capture.pcapng", "udp", *names)
        assert set(map(tuple, rows)) == {("host0>leaf0", "64", "1"), ("leaf0>host0", "63", "1")}

    (routed,), (plain,) = sluice.runs(scenario), sluice.runs(sluice.scenario(head + memif_cables(3), "plain.toml"))
    assert routed | {"cost": 0} == plain | {"cost": 0}


def test_a_fault_hits_the_same_packet_through_the_router_as_on_the_virtual_clock(sluice, launch):
    fault = '[[fault]]\nlink = ["switch0", "host1"]\ncontrol = true\naction = "mark"\n'
    job = 'topology.hosts = 2\n[[job]]\npattern = "flows"\nsize = "100B"\n'
    scenario = sluice.scenario(job + fault + generators_in((1, 2)))
    switch = launch("switch", scenario, "--capture=host1").wait_for("switching")
    launch("gen", scenario).result()
    switch.stop()
    sluice.runs(scenario, "--capture=host1", "--out=virtual")
    real, virtual = (
        tshark_rows(sluice.folder / folder / "capture.pcapng", "ip.dsfield.ecn == 3", "infiniband.bth.psn")
        for folder in (".", "virtual")
    )
    assert real == virtual and len(real) == 1


@pytest.mark.parametrize(
    "first, second, message",
    [
        ('switch_ip = "10.0.1.254"', "", "expected an IPv4 address and a prefix length"),
        ('switch_ip = "fd00::1/64"', "", "expected an IPv4 address and a prefix length"),
        ('switch_ipv6 = "fd00::1/129"', "", "expected an IPv6 address and a prefix length"),
        ('switch_ip = "10.0.1.254/32"', "", "must be from 1 to 31"),
        ('switch_ip = "10.0.1.255/24"', "", "10.0.1.255 cannot be a gateway"),
        ('switch_ipv6 = "fe80::1/64"', "", "fe80::1 cannot be a gateway"),
        ('switch_ipv6 = "fd00::1/64"', "", "give the port a switch_ip too"),
        ('switch_ip = "10.0.1.254/24"', "", "address is 10.0.0.1; give it a free one in the subnet of 10.0.1.254/24"),
        ('switch_ip = "10.0.0.1/24"', "", "give it a free one"),
        ('switch_ip = "10.0.0.254/24"\ngateway = "10.0.1.254"', "", "not in the subnet of 10.0.0.254/24"),
        ('switch_ip = "10.0.0.254/24"', 'switch_ip = "10.0.9.254/16"', "overlaps 10.0.0.254/24 of host0's port"),
        ('switch_ip = "10.0.0.254/24"', "", "which host1 cannot reach"),
        ('switch_ip = "10.0.0.254/24"', 'switch_ip = "10.1.0.1/8"', "overlaps"),
        ('switch_ip = "10.0.0.254/24"', 'switch_ip = "10.1.0.0/31"\nip = "10.1.0.1"', "needs a switch_ipv6"),
    ],
)
def test_addresses_that_cannot_work_are_refused(sluice, runtime, first, second, message):
    cables = with_keys(memif_cables(), lambda host: (first, second)[host] + "\n")
    scenario = sluice.scenario('topology.hosts = 2\nnic.ip = "ipv6"\nrun.limit = "1s"\n[[job]]\n' + cables)
    result = sluice.call("switch", scenario)
    assert result.returncode == 2 and message in result.stderr and "s.toml:" in result.stderr, result.stderr
