"""Unmodified rdma-core and perftest programs, between two Soft-RoCE guests through `sluice switch`."""

import csv
import re

import pytest

# The server's address, the GID index, and what tshark must see.
NETWORKS = {
    "ipv4": ("10.0.0.2", 1, "ip && !vlan"),
    "ipv6": ("fd53::2", 2, "ipv6"),
    "vlan": ("10.0.7.2", 3, "vlan.id == 7"),
}
SLOW_PORT = '[[event]]\nlink = ["host1", "switch0"]\nrate = "{}Mbps"\n'
SEND_LAST, WRITE_LAST, READ_RESPONSE_LAST = "2", "8", "15"


def perftest(lab, program, options):
    """Its average rate in Mb/s, if it could time itself. It sets up over IPv4 whatever the GID."""
    command = f"{program} -F --report_gbits --tclass=106 {options}"
    output = lab.rig.both(command, command + " 10.0.0.2")[0]
    size, messages_a_microsecond = re.search(r"^ *(\d+) +\d+ +[\d.]+ +[\d.]+\s+([\d.]+)", output, re.M).groups()
    # On a busy machine it may fail to calibrate the guest's clock. It then moves its data, and reports a rate of 0.
    return None if "Correlation coefficient" in output else int(size) * 8 * float(messages_a_microsecond)


@pytest.mark.parametrize(
    "network, leaf_spine",
    [
        pytest.param(network, leaf_spine, marks=[pytest.mark.short] if (network, leaf_spine) == ("vlan", True) else [])
        for network in NETWORKS
        for leaf_spine in (False, True)
    ],
)
def test_the_usual_tools_work(lab, network, leaf_spine):
    address, gid, seen = NETWORKS[network]
    pingpong = f"ibv_rc_pingpong -e -c -g {gid} -s 8192 -n 20"
    with lab.switch(leaf_spine=leaf_spine), lab.capture("tap1"):
        assert all("20 iters in" in output for output in lab.rig.both(pingpong, pingpong + " 10.0.0.2"))
        pings = lab.rig.both(f"rping -s -a {address} -C 5 -V", f"rping -c -a {address} -C 5 -V -v")[0]
        assert pings.count("ping data: rdma-ping") == 5
        for program in ("ib_write_bw", "ib_read_bw"):
            rate = perftest(lab, program, f"-x {gid} -n 10")
            assert rate is None or rate > 0
    for opcode, count in ((SEND_LAST, 40), (WRITE_LAST, 10), (READ_RESPONSE_LAST, 10)):
        assert len(lab.fields(f"{seen} && infiniband.bth.opcode == {opcode}", "frame.number")) >= count
    assert lab.switched["totals"]["drops"] == lab.switched["totals"]["drops_by_cause"]["device"]
    with open(lab.folder / "switch" / "ports.csv") as table:
        on_spines = sum(int(row["bytes_sent"]) for row in csv.DictReader(table) if row["node"].startswith("spine"))
    assert (on_spines > 20 * 65536) == leaf_spine


@pytest.mark.parametrize("program", ["ib_write_bw", "ib_read_bw"])
@pytest.mark.parametrize("mbps", [2, 5, 10])
def test_the_measured_rate_follows_a_shaped_port(lab, program, mbps):
    with lab.switch(extra=SLOW_PORT.format(mbps)):
        # The longer timeout covers the queue in front of the port.
        measured = perftest(lab, program, f"-x 1 -u 20 -n {8 * mbps}")
    assert measured == pytest.approx(mbps * 4096 / 4178, rel=0.15)


@pytest.mark.short
def test_marked_packets_are_accepted(lab):
    with lab.switch(extra=SLOW_PORT.format(4)), lab.capture("tap1"):
        perftest(lab, "ib_write_bw", "-x 1 -u 20 -n 10")
    data = lab.fields("infiniband.bth.opcode in {6, 7, 8}", "infiniband.bth.psn", "ip.dsfield.ecn")
    marks = [ecn for _, ecn in data].count("3")
    assert marks == lab.switched["totals"]["ecn_marks"] > 16
    # Had the receiver refused one, that would have come again.
    assert len(data) == len({psn for psn, _ in data}) == 10 * 16


@pytest.mark.short
def test_a_scripted_drop_draws_a_nak_and_go_back_n(lab):
    with lab.switch(extra='[[fault]]\nlink = ["switch0", "host1"]\npacket = 12\n'), lab.capture("tap0"):
        perftest(lab, "ib_write_bw", "-x 1 -u 20 -n 5")
    sent = [int(psn) for (psn,) in lab.fields("infiniband.bth.opcode in {6, 7, 8}", "infiniband.bth.psn")]
    assert lab.fields("infiniband.aeth.syndrome == 0x60", "infiniband.bth.psn") == [[str(sent[11])]]
    offsets = [(psn - sent[0]) % 2**24 for psn in sent]
    turn = offsets.index(11, 12)
    assert turn > 12 and offsets == [*range(turn), *range(11, 5 * 16)]
    assert lab.switched["totals"]["drops_by_cause"]["scripted"] == 1
