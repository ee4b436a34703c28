"""Two Soft-RoCE guests in two subnets, with `sluice switch` as their gateway."""

import json
import re
import subprocess
from contextlib import ExitStack

import pytest

import rig as soft_roce

TOPOLOGY = 'topology = { kind = "leaf-spine", leaves = 2, spines = 2, hosts_per_leaf = 1, host_rate = "50Mbps" }\n'
PORTS = "".join(
    f'[[port]]\nhost = {n}\nswitch_device = "net_af_packet{n},iface=tap{n},qdisc_bypass=0"\n'
    f'switch_ip = "10.1.{n}.254/24"\nswitch_ipv6 = "fd00:{n + 1}::fe/64"\n'
    for n in range(2)
)


@pytest.fixture
def routed_switch(lab):
    """The guests are shared with other tests, so they have these addresses and routes only meanwhile."""
    with ExitStack() as undo:
        for n, guest in enumerate(lab.rig.guests):
            for kind, entry in [
                ("address", f"10.1.{n}.1/24 dev eth0"),
                ("address", f"fd00:{n + 1}::1/64 dev eth0"),
                ("route", f"default via 10.1.{n}.254"),
                ("route", f"default via fd00:{n + 1}::fe"),
            ]:
                guest.run(f"/bin/ip {kind} add {entry}")
                undo.callback(guest.run, f"/bin/ip {kind} delete {entry}")
        lab.scenario.write_text(TOPOLOGY + PORTS)
        options = ["--json", "--set=run.limit=300s", "--capture=all", f"--out={lab.folder / 'out'}"]
        command = soft_roce.inside(lab.rig.fabric, soft_roce.SLUICE, "switch", lab.scenario, *options)
        switch = undo.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        undo.callback(switch.kill)
        lab.rig.guests[0].run("for try in $(seq 30); do ping -qc1 -W1 10.1.1.1 && exit; done; exit 1")
        yield switch


def gid_index(guest, ending):
    return guest.run(f"cd /sys/class/infiniband/rxe0/ports/1/gids; grep -l '{ending}$' $(seq 0 15)").strip()


@pytest.mark.short
def test_ib_write_bw_crosses_the_router_over_ipv4_and_ipv6(lab, routed_switch):
    for endings in (("0a01:0001", "0a01:0101"), ("fd00:0001:.*:0001", "fd00:0002:.*:0001")):
        client, server = (
            f"ib_write_bw -F --tclass=106 -u 20 -n 10 -x {gid_index(guest, ending)}"
            for guest, ending in zip(lab.rig.guests, endings)
        )
        assert re.search(r"^ *65536 +10 ", lab.rig.both(server, client + " 10.1.1.1")[0], re.M)
    assert json.loads(soft_roce.stop(routed_switch))["runs"][0]["totals"]["drops"] == 0

    # Soft-RoCE drops a packet whose ICRC is wrong, and that would have come again.
    lab.file = lab.folder / "out" / "capture.pcapng"
    for version, hops in (("ip", "ip.ttl"), ("ipv6", "ipv6.hlim")):
        writes = f"{version} && infiniband.bth.opcode in {{6, 7, 8}}"
        names = ["infiniband.bth.psn", "infiniband.invariant.crc", hops, "eth.src"]
        sent, delivered = (
            lab.fields(f'{writes} && frame.interface_name == "{link}"', *names)
            for link in ("host0>leaf0", "leaf1>host1")
        )
        assert len(sent) == len({row[0] for row in sent}) == 10 * 65536 // 4096
        assert delivered == [[psn, icrc, str(int(left) - 1), "02:53:47:00:00:01"] for psn, icrc, left, _ in sent]
