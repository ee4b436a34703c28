"""LLDP and DCBX against lldpd and tshark, and other people's capture under SLUICE_TEST_DATA."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benches import cables, ctl, drops_of, findings_of, memif_cables, tshark_rows, write_of

PUBLIC = Path(os.environ.get("SLUICE_TEST_DATA", "/nonexistent")) / "captures" / "public" / "lldp_dcbx_pfc.pcap"
needs_capture = pytest.mark.skipif(not PUBLIC.exists(), reason="SLUICE_TEST_DATA has no captures")

SWITCH = """topology.hosts = 2
switch = { lossless = [3, 4], strict = [6, 7], weights = [1, 1, 1, 4, 2, 1, 1, 1] }
"""
# lldpd is only unpacked, so its user and its folder exist only among the mounts of this `ip netns exec`.
START_LLDPD = """
mount -t tmpfs none /run && mkdir /run/lldpd
for file in passwd group; do grep -v ^_lldpd: /etc/$file >/run/$file; done
echo _lldpd:x:65000:65000::/run/lldpd:/bin/false >>/run/passwd && echo _lldpd:x:65000: >>/run/group
mount --bind /run/passwd /etc/passwd && mount --bind /run/group /etc/group
exec timeout 100 "$0/lldpd" -d -I eth0 -L "$0/lldpcli" -O /dev/null -u "$1"
"""
SEND_FRAME = """
import socket, sys
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
wire.bind(("eth0", 0))
wire.send(bytes.fromhex(sys.argv[1]))
"""


@pytest.fixture
def switch(sluice, launch, network):
    network.add_host()
    scenario = sluice.scenario(SWITCH + cables(("net_af_packet0,iface=sw0", None)))
    options = ["--socket=control", "--capture=host0", "--out=out"]
    return launch("switch", scenario, *options, within=network.switch).wait_for("link is up")


@pytest.fixture
def lldpcli(sluice, network, switch, runtime, until):
    """Starts lldpd in the first host. lldpcli(COMMAND) returns its answer."""
    root, path = sluice.root / "build-lldpd", f"{runtime}/lldpd"
    if not (root / "usr/sbin/lldpd").exists():
        pytest.skip("lldpd is not unpacked; run scripts/install-packages test")
    environment = os.environ | {"LD_LIBRARY_PATH": ":".join(map(str, root.glob("usr/lib/*-linux-*")))}

    def ask(command):
        words = [root / "usr/sbin/lldpcli", "-u", path, "-f", "json0", *command.split()]
        result = subprocess.run(words, env=environment, capture_output=True, text=True, timeout=30, check=True)
        return json.loads(result.stdout or "{}")

    command = ["ip", "netns", "exec", network.hosts[0], "sh", "-ec", START_LLDPD, root / "usr/sbin", path]
    log = sluice.folder / "lldpd.log"
    with open(log, "w") as errors, subprocess.Popen(command, env=environment, stderr=errors) as daemon:
        try:
            until(lambda: "resume operations" in log.read_text())
            yield ask
        finally:
            daemon.terminate()


def test_lldpd_and_the_switch_read_each_other(sluice, switch, lldpcli, until):
    def heard():
        return lldpcli("show neighbors details")["lldp"][0].get("interface", [])

    def tlvs():
        return {each["subtype"]: each["value"] for each in heard()[0]["unknown-tlvs"][0]["unknown-tlv"]}

    until(heard)
    chassis, port = heard()[0]["chassis"][0], heard()[0]["port"][0]
    assert (chassis["name"][0]["value"], chassis["id"][0]["value"]) == ("switch0", "02:53:53:00:00:00")
    assert {each["type"]: each["enabled"] for each in chassis["capability"]} == {"Bridge": True, "Router": False}
    assert [port[key][0]["value"] for key in ("id", "descr", "ttl")] == ["switch0:0", "to host0", "120"]
    # lldpd gives DCBX as bytes: not willing, 8 classes, priorities 3 and 4.
    assert tlvs()["11"] == "08,18"
    ctl(sluice, "set", "switch.strict=[7]", "switch.weights=[1,1,1,4,1,1,1,1]")
    until(lambda: tlvs()["10"] == "00,01,23,45,67,0A,0A,0A,28,0A,0A,0A,00,02,02,02,02,02,02,02,00")

    lldpcli("configure system hostname server7")
    lldpcli("configure lldp custom-tlv oui 00,80,c2 subtype 11 oui-info 08,08")
    mismatch = "has PFC on priority 3, but the switch has it on priorities 3, 4; it is not willing to take that over"
    switch.wait_for('host0\'s LLDP neighbour is "server7"').wait_for(f'DCBX mismatch: host0 ("server7") {mismatch}')
    (neighbour,) = ctl(sluice, "lldp")["lldp"]
    assert (neighbour["peer"], neighbour["port_description"], neighbour["mismatches"]) == ("host0", "eth0", [mismatch])
    assert f"mismatch: it {mismatch}" in sluice.call("ctl", "--socket=control", "lldp").stdout
    lldpcli("configure lldp custom-tlv replace oui 00,80,c2 subtype 11 oui-info 08,18")
    switch.wait_for("has no DCBX mismatch any more")

    run = switch.stop()
    assert (run["lldp"][0]["system_name"], findings_of(run, "dcbx-mismatch")) == ("server7", [])
    assert (run["totals"]["packet_hops"], drops_of(run), run["leaked_mbufs"]) == (0, {}, 0)
    until(lambda: not heard())  # long before its 120 s are over


def test_tshark_reads_the_switchs_dcbx(sluice, switch, until):
    until(lambda: ctl(sluice, "counters")["ports"][0]["counters"]["tx_lldp_frames"] > 0)
    switch.stop()
    expected = {
        "lldp.tlv.system.name": "switch0",
        "lldp.dcbx.ieee.willing": "0,0",
        "lldp.dcbx.ieee.pfc.numtcs": "8",
        **{f"lldp.dcbx.feature.pfc.prio{n}": str(int(n in (3, 4))) for n in range(8)},
        # Twice: the configuration, and the recommendation.
        **{f"lldp.dcbx.feature.pg.pgid_prio{n}": f"{n},{n}" for n in range(8)},
        **{f"lldp.dcbx.feature.pg.per{n}": f"{part},{part}" for n, part in enumerate((10, 10, 10, 40, 20, 10, 0, 0))},
        **{f"lldp.dcbx.ieee.ets.tsa{n}": "2,2" if n < 6 else "0,0" for n in range(8)},
        "lldp.dcbx.ieee.app.prio": "3,3,6",
        "lldp.dcbx.iee.app.sf": "3,5,5",
        "lldp.dcbx.feature.app.proto": f"{4791:#06x},{26:#06x},{48:#06x}",
        "_ws.expert": "",
    }
    row = tshark_rows(sluice.folder / "out" / "capture.pcapng", "lldp", *expected)[0]
    assert dict(zip(expected, row)) == expected


@needs_capture
def test_pcap_stats_reads_the_public_capture_as_tshark_does(sluice):
    stats = json.loads(sluice.call("pcap", "stats", PUBLIC, "--json").stdout)
    names = ["lldp.chassis.id.mac", "lldp.time_to_live", "lldp.dcbx.ieee.willing", "lldp.dcbx.ieee.pfc.numtcs"]
    theirs = tshark_rows(PUBLIC, "lldp", *names, *(f"lldp.dcbx.feature.pfc.prio{n}" for n in range(8)))
    ours = [
        [each["chassis_id"], each["ttl_s"], int(each["pfc"]["willing"]), each["pfc"]["capability"]]
        + [int(n in each["pfc"]["priorities"]) for n in range(8)]
        for each in stats["lldp"]
        for _ in range(each["frames"])
    ]
    assert sorted([str(field) for field in row] for row in ours) == sorted(theirs)
    assert (stats["frames"], stats["lldp_frames"], stats["duration_s"]) == (5, 4, 0)  # the fifth is DHCP
    assert "PFC: priorities 2, 4, 5; not willing" in sluice.call("pcap", "stats", PUBLIC).stdout


@needs_capture
def test_the_public_captures_neighbours_are_a_finding(sluice, network, switch):
    replay = [sluice.binary, "pcap", "replay", PUBLIC, "--speed=0", "--port=net_af_packet0,iface=eth0"]
    network.run(network.hosts[0], *replay)
    senders = sorted({mac for (mac,) in tshark_rows(PUBLIC, "lldp", "lldp.chassis.id.mac")})
    switch.wait_for("DCBX mismatch", len(senders))
    assert sorted(text.split(";")[0] for text in findings_of(switch.stop(), "dcbx-mismatch")) == [
        f'host0 ("{mac}") has PFC on priorities 2, 4, 5, but the switch has it on priorities 3, 4' for mac in senders
    ]


def test_a_neighbours_name_stays_text(sluice, network, switch):
    name = b"\x1b[2J\n{}</script><b>\xff" + "\u00e9".encode()
    tlvs = f"02070402000000000a 04020770 06020078 0a{len(name):02x}{name.hex()} fe060080c20b0800 0000"
    network.run(network.hosts[0], sys.executable, "-c", SEND_FRAME, "0180c200000e 02000000000a 88cc " + tlvs)
    shown = "\\x1b[2J\\x0a{}</script><b>\\xff\u00e9"
    switch.wait_for(f'DCBX mismatch: host0 ("{shown}") has PFC on no priority')
    assert f'to host0: "{shown}", port "p"\n' in sluice.call("ctl", "--socket=control", "lldp").stdout
    run = switch.stop()
    assert run["lldp"][0]["system_name"] == shown and shown in findings_of(run, "dcbx-mismatch")[0]
    report = (sluice.folder / "out" / "report.html").read_text()
    assert "has PFC on no priority" in report and "</script><b>" not in report


def test_a_generator_that_is_sent_lldp_counts_no_drop(sluice, launch, until):
    scenario = sluice.scenario(write_of("10GB", "10Mbps") + memif_cables() + "lldp = true\n")
    switch = launch("switch", scenario, "--socket=control").wait_for("switching")
    generator = launch("gen", scenario)

    def sent():
        return [port["counters"]["tx_lldp_frames"] for port in ctl(sluice, "counters")["ports"]]

    until(lambda: sent()[1] >= 2)
    assert sent()[0] == 0
    assert drops_of(generator.stop(status=1)) == {}
    assert set(drops_of(switch.stop())) <= {"link_down"}  # what was on its way when the generator left
