"""`sluice top`, `sluice ctl`, telemetry and Prometheus, on a running switch."""

import json
import os
import random
import re
import socket
import stat
import urllib.request

import pytest

from test_memif import scenario_with

# Two senders share a port that is slow enough for any machine to keep full.
INCAST = 'nic.cc = "none"\nswitch.buffer = "1MiB"\n[[job]]\npattern = "flows"\nsize = "10GB"\n'
SLOW = "--set=topology.host_rate=200Mbps"


class Bench:
    def __init__(self, sluice, launch, runtime, until):
        self.sluice, self.runtime, self.until = sluice, runtime, until
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        scenario = scenario_with(sluice, 3, INCAST)
        self.switch = launch("switch", scenario, SLOW, "--socket=control", "--metrics", self.port).wait_for("switching")
        self.generator = launch("gen", scenario, SLOW)
        self.until(lambda: self.counter("tx_prio3_pause", "host1") > 0)

    def ctl(self, *words):
        return self.sluice.call("ctl", "--socket=control", *words)

    def counter(self, name, peer):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.port}/metrics", timeout=30) as response:
            pattern = rf'^sluice_{name}{{node="switch0",port="\d",peer="{peer}"}} (\d+)$'
            return int(re.search(pattern, response.read().decode(), re.M)[1])


@pytest.fixture
def bench(sluice, launch, runtime, until):
    return Bench(sluice, launch, runtime, until)


def test_top_shows_the_ports_of_the_one_process_that_it_finds(bench):
    assert "np_cnp_sent: 0" in bench.sluice.call("ctl", "counters").stdout
    result = bench.sluice.call("top", "--once", "--socket=control")
    rows = {line.split()[2]: line.split()[3:] for line in result.stdout.splitlines()[1:]}
    assert rows["host0"][0] == "up" and 0 < float(rows["host0"][1]) <= 0.21 and float(rows["host0"][3]) > 0
    assert float(rows["host1"][1]) < 0.01


def test_ctl_changes_marking_and_fails_a_link(bench):
    assert bench.ctl("set", "switch.ecn.enabled=false").returncode == 0
    marks, sent = bench.counter("ecn_marked", "host0"), bench.counter("tx_prio3_packets", "host0")
    bench.until(lambda: bench.counter("tx_prio3_packets", "host0") > sent + 100)
    assert bench.counter("ecn_marked", "host0") == marks
    assert bench.ctl("set", "switch.ecn.enabled=true", "switch.ecn.kmin=0", "switch.ecn.kmax=0").returncode == 0
    bench.until(lambda: bench.counter("ecn_marked", "host0") > marks + 100)

    assert bench.ctl("link", "switch0", "host0", "down").returncode == 0
    bench.until(lambda: bench.counter("drops_link_down", "host0") > 0)
    assert bench.ctl("link", "switch0", "host0", "up").returncode == 0
    bench.until(lambda: bench.counter("link_up", "host0") == 1)

    assert bench.ctl("set", "switch.buffer=2MiB").returncode == 2
    changes = bench.switch.stop()["changes"]
    assert [change["command"] for change in changes] == [
        "set switch.ecn.enabled=false",
        "set switch.ecn.enabled=true switch.ecn.kmin=0 switch.ecn.kmax=0",
        "link switch0 host0 down",
        "link switch0 host0 up",
    ]
    assert 0 < changes[0]["at_us"] < changes[1]["at_us"] < changes[2]["at_us"] < changes[3]["at_us"]
    assert ": link switch0 host0 down" in bench.switch.log.read_text()


def test_bad_requests_and_garbage_are_refused_and_change_nothing(bench):
    path = bench.sluice.folder / "control"
    assert stat.S_IMODE(os.stat(path).st_mode) == 0o600
    for words, message in [
        (["set", "switch.buffer=8MiB"], "cannot change while running"),
        (["set", "switch.ecn.kmin=1GB", "switch.ecn.kmax=1MB"], "is above kmax"),
        (["set", "switch.alfa=1"], "unknown key"),
        (["link", "switch0", "host9", "down"], "there is no"),
        (["sett"], 'did you mean "set"'),
    ]:
        result = bench.ctl(*words)
        assert result.returncode == 2 and message in result.stderr
    for garbage in (b"\n", b'{"command": 5}\n', b"[" * 10_000 + b"\n", random.Random(1).randbytes(3000), b"no end"):
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(30)
            client.connect(str(path))
            client.sendall(garbage)
            assert "error" in json.loads(client.makefile().readline())
    assert bench.switch.stop()["totals"]["drops"] == 0
    assert not path.exists()


def test_dpdk_telemetry_has_the_counters(bench):
    folder = "/var/run" if os.geteuid() == 0 else bench.runtime
    for suffix in ("", ":1", ":2", ":3"):  # each process takes the first name that is free
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
            client.settimeout(30)
            client.connect(f"{folder}/dpdk/sluice/dpdk_telemetry.v2{suffix}")
            if json.loads(client.recv(1024))["pid"] != bench.switch.child.pid:
                continue
            client.send(b"/sluice/port,switch0:1")
            assert json.loads(client.recv(16384))["/sluice/port"]["tx_prio3_pause"] > 0
            return
    pytest.fail("the switch has no telemetry socket")
