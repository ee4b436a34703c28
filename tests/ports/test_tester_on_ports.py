"""`sluice test` and streams on real ports. The links are slow, so that any machine keeps up."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from benches import cables, memif_cables, veth_cables

HIDDEN = {
    "topology.host_rate": "150Mbps", "switch.buffer": "900KB", "switch.alpha": 0.5, "switch.ecn.kmin": "40KB",
    "switch.ecn.kmax": "120KB", "switch.ecn.pmax": 0.5, "switch.watchdog.action": "drop",
    "switch.watchdog.detect": "150ms", "switch.watchdog.restore": "50ms",
}

# A switch of two ports that marks every IPv4 frame, and stops for an 802.3x pause.
FAULTY_SWITCH = """
import select, socket, time
ports = [socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3)) for _ in range(2)]
for number, port in enumerate(ports):
    port.bind((f"sw{number}", 0))
    port.setsockopt(socket.SOL_SOCKET, 33, 1 << 26)  # SO_RCVBUFFORCE
waiting, is_paused, end = {port: [] for port in ports}, {port: False for port in ports}, time.monotonic() + 100
while time.monotonic() < end:
    for port in select.select(ports, [], [], 1)[0]:
        frame = bytearray(port.recv(9000))
        if frame[12:16] == bytes.fromhex("88080001"):
            is_paused[port] = frame[16] != 0
        if frame[12:14] == bytes.fromhex("0800"):
            frame[15] |= 3
            waiting[ports[port is ports[0]]].append(frame)
    for port in ports:
        while waiting[port] and not is_paused[port]:
            port.send(waiting[port].pop(0))
"""


def bench(ports, hosts=2, rate="200Mbps"):
    test = 'test = { frame_sizes = 1518, duration = "300ms", longest_wait = "2s" }'
    return f'topology = {{ hosts = {hosts}, host_rate = "{rate}" }}\n{test}\n{ports}'


def sets(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def results(process, status):
    output, _ = process.child.communicate(timeout=120)
    assert process.child.returncode == status, process.log.read_text() + output
    document = json.loads(output)
    return {test["name"]: test for test in document["tests"]}, document


def verdicts(tests, verdict):
    return {name: test["text"] for name, test in tests.items() if test["verdict"] == verdict}


@pytest.fixture
def tester(launch):
    """tester(suite, scenario, ...) starts one with a CPU of its own."""
    return lambda suite, *arguments, **options: launch("test", suite, *arguments, apart=True, **options)


@contextmanager
def running(namespace, *command):
    cpu = str(min(os.sched_getaffinity(0)))
    words = ["ip", "netns", "exec", namespace, "nice", "-n-20", "taskset", "-c", cpu, "timeout", "100", *command]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def test_it_measures_a_switch_whose_settings_it_is_not_told(sluice, launch, tester):
    scenario = sluice.scenario(bench(memif_cables(3), hosts=3))
    switch = launch("switch", scenario, *sets(HIDDEN), apart=True)
    tests, document = results(tester("all", scenario), 0)
    assert (document["clock"], document["timestamps"]) == ("live", "software")
    figures = {name: test["figures"] for name, test in tests.items()}
    pool = 900e3 - 3 * (3 * (4218 + 24) + 84 + 38 + 4096)
    assert figures["throughput-1518"]["rate_gbps"] == pytest.approx(0.15, rel=0.02)
    assert figures["lossless-buffer"]["buffer_bytes"] == pytest.approx(900e3, rel=0.05)
    assert figures["lossy-buffer"]["queue_bytes"] == pytest.approx(pool / 2, rel=0.05)
    assert figures["pause-threshold"]["pause_threshold_bytes"] == pytest.approx(4096 + pool / 3, rel=0.05)
    assert list(figures["marking-curve"].values())[:3] == pytest.approx([40e3, 120e3, 0.5], rel=0.15)
    assert len(verdicts(tests, "pass")) == 12, verdicts(tests, "skipped")

    # The same incast through that switch, and on the virtual clock with what was printed.
    incast = 'job.incast = { pattern = "flows", size = "8MB" }\n'
    scenario = sluice.scenario(incast + (sluice.folder / scenario).read_text(), "incast.toml")
    real = launch("gen", scenario, "--set=topology.host_rate=150Mbps", apart=True).result()
    switch.stop()
    (model,) = sluice.runs(scenario, *sets(document["settings"]))
    assert model["jobs"][0]["time_us"] == pytest.approx(real["jobs"][0]["time_us"], rel=0.1)


def test_too_little_headroom_fails_on_a_real_port_too(sluice, launch, tester):
    scenario = sluice.scenario(bench(memif_cables()))
    launch("switch", scenario, *sets({**HIDDEN, "switch.headroom": "5KB"}), apart=True)
    assert list(verdicts(results(tester("pfc", scenario), 1)[0], "fail")) == ["headroom"]


def assert_it_has_no_pfc(tests):
    for name in ("pause-lossless", "pause-threshold", "headroom", "watchdog"):
        assert tests[name]["verdict"] == "fail" and "has no PFC" in tests[name]["text"]


def test_a_linux_bridge_with_a_rate_limit(sluice, network, tester):
    ends, ports = veth_cables(network)
    setup = "ip link add br0 up type bridge; ip link set sw0 master br0; ip link set sw1 master br0; "
    network.run(network.switch, "sh", "-ec", setup + "tc qdisc add dev sw1 root tbf rate 80mbit burst 20k limit 300k")
    tests, _ = results(tester("all", sluice.scenario(bench(ports)), within=ends), 1)
    # tbf counts neither the FCS, nor the preamble and the gap.
    assert tests["throughput-1518"]["figures"]["rate_gbps"] == pytest.approx(0.08 * 1538 / 1514, rel=0.02)
    assert tests["lossy-buffer"]["figures"]["queue_bytes"] == pytest.approx(300 * 1024, rel=0.05)
    assert_it_has_no_pfc(tests)


@pytest.mark.skipif(not shutil.which("dpdk-testpmd"), reason="there is no dpdk-testpmd")
def test_testpmd(sluice, network, tester):
    ends, ports = veth_cables(network)
    devices = [f"--vdev=net_af_packet{n},iface=sw{n},framesz=8192,blocksz=8192,framecnt=4096" for n in range(2)]
    cpu = min(os.sched_getaffinity(0))
    eal = ["--no-huge", "-m512", "--no-pci", "--no-shconf", "--no-telemetry", f"--lcores=0@{cpu},1@{cpu}", *devices]
    with running(network.switch, "dpdk-testpmd", *eal, "--", "--mbuf-size=8448", "--total-num-mbufs=8192"):
        tests, _ = results(tester("all", sluice.scenario(bench(ports)), within=ends), 1)
    assert tests["throughput-1518"]["figures"]["rate_gbps"] == pytest.approx(0.2, rel=0.02)
    assert_it_has_no_pfc(tests)


def test_a_switch_that_marks_without_ect_and_obeys_a_global_pause(sluice, network, tester):
    ends, ports = veth_cables(network)
    scenario = sluice.scenario(bench(ports, rate="100Mbps"))
    with running(network.switch, sys.executable, "-c", FAULTY_SWITCH):
        assert list(verdicts(results(tester("ecn", scenario, within=ends), 1)[0], "fail")) == ["not-ect"]
        assert "global-pause" in verdicts(results(tester("pfc", scenario, within=ends), 1)[0], "fail")


def test_a_tester_that_is_too_slow_or_cannot_send_pauses_does_not_blame_the_switch(sluice, launch, tester, nics):
    ports = cables(*((nics("ixgbe", n, 0, mbps=100_000), nics("mlx5", n, 1, mbps=100_000)) for n in range(2)))
    scenario = sluice.scenario(bench(ports.replace("\nhost = ", '\npause = "pfc"\nhost = ')))
    launch("switch", scenario, apart=True)
    tests, document = results(tester("pfc", scenario), 0)
    assert len(verdicts(tests, "skipped")) == len(tests) and "may not send them" in tests["headroom"]["text"]
    assert document["timestamps"] == "nic"


def test_a_tester_that_cannot_reach_the_line_rate_says_so(sluice, network, tester):
    ends, ports = veth_cables(network)
    network.run(network.switch, "sh", "-ec", "ip link add br0 up type bridge; ip link set sw0 master br0")
    network.run(network.switch, "ip", "link", "set", "sw1", "master", "br0")
    tests, _ = results(tester("throughput", sluice.scenario(bench(ports, rate="400Gbps")), within=ends), 0)
    assert "the tester sends only" in verdicts(tests, "skipped")["throughput-1518"]


def test_a_dead_link_and_a_pulled_cable_give_one_line(sluice, network, launch, tester):
    ends, ports = veth_cables(network)
    scenario = sluice.scenario(bench(ports))
    silent = tester("all", scenario, "--set=run.stall_timeout=300ms", within=ends)
    assert not verdicts(results(silent, 1)[0], "fail")
    assert silent.log.read_text() == "sluice: error: no frame got from host0 to host1 within 300 ms\n"

    launch("switch", scenario, within=network.switch, apart=True).wait_for("link is up", 2)
    command = ["ip", "netns", "exec", ends, "timeout", "100", sluice.binary, "test", "all", scenario, "--out=out"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=sluice.folder, **pipes) as pulled:
        first_row = pulled.stdout.readline()
        network.run(network.switch, "ip", "link", "set", "sw1", "down")
        assert (pulled.communicate()[1], pulled.returncode) == ("sluice: error: host1's link went down\n", 1)
    tests = {test["name"]: test for test in json.loads((sluice.folder / "out" / "tests.json").read_text())["tests"]}
    assert first_row.split()[:2] == ["port-rates", tests["port-rates"]["verdict"]]
    assert tests["watchdog"]["text"] == "not run: host1's link went down" and not verdicts(tests, "fail")


def test_a_missing_device_is_bad_input(sluice):
    ports = cables(*((None, f"net_af_packet{n},iface=nosuch{n}") for n in range(2)))
    result = sluice.call("test", "pfc", sluice.scenario(bench(ports)))
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1) and "nosuch0" in result.stderr


def test_it_measures_the_nics_of_a_generator(sluice, launch):
    job = 'job.w = { pattern = "flows", from = 0, to = 1, size = "100GB" }\n'
    scenario = sluice.scenario(job + bench(memif_cables()))
    nic = {"nic.mtu": 1024, "nic.timeout": "150ms", "nic.cnp_interval": "1ms", "cc.dcqcn.increase_period": "5ms"}
    launch("gen", scenario, *sets(nic), apart=True)
    cpu = str(min(os.sched_getaffinity(0)))
    result = sluice.call("test", "nic", scenario, "--json", preexec_fn=lambda: os.sched_setaffinity(0, {int(cpu)}))
    assert result.returncode == 0, result.stderr + result.stdout
    figures = {test["name"]: test["figures"] for test in json.loads(result.stdout)["tests"]}
    assert (figures["connection"]["mtu_bytes"], figures["loss"]["go_back_n_flag"]) == (1024, 1)
    assert figures["timeout"]["timeout_us"] == pytest.approx(150e3, rel=0.05)
    assert figures["cnp"]["interval_us"] == pytest.approx(1000, rel=0.05)
    assert figures["rate-cut"]["cut_share"] == pytest.approx(0.85 / 2, rel=0.1)
    assert figures["rate-cut"]["rise_us"] == pytest.approx(5000, rel=0.1)


STREAM = 'job.s = { pattern = "stream", from = 0, to = 1, frame_size = [128, 1517], rate = "50%", count = 2000 }\n'


@pytest.mark.parametrize("profile, timestamps", [("mlx5", "nic"), ("ice", "software")])
def test_a_stream_is_timed_by_the_nic_where_its_driver_allows(sluice, launch, nics, profile, timestamps):
    scenario = sluice.scenario(STREAM + bench(cables(*((nics("ice", n, 0), nics(profile, n, 1)) for n in range(2)))))
    # Long beside a stall of the switch, after which its clock runs fast to catch up.
    launch("switch", scenario, "--set=switch.latency=200ms", apart=True)
    run = launch("gen", scenario, "--capture=host1", apart=True).result()
    stream = run["jobs"][0]["stream"]
    assert (stream["received"], stream["lost"], stream["timestamps"]) == (2000, 0, timestamps)
    assert stream["latency_us"]["min"] == pytest.approx(200e3, rel=0.05)
    assert " 0 bad" in sluice.call("pcap", "stats", "capture.pcapng").stdout


def test_each_end_of_a_stream_reports_what_its_process_can_see(sluice, launch):
    scenario = sluice.scenario(STREAM + bench(memif_cables()) + '[[fault]]\nlink = ["host0", "switch0"]\npacket = 2000')
    launch("switch", scenario).wait_for("switching")
    ends = [launch("gen", scenario, f"--hosts={host}", "--set=live.timeout_floor=500ms") for host in range(2)]
    sender, receiver = (end.result()["jobs"][0]["stream"] for end in ends)
    assert (sender["sent"], sender["received"], sender["lost"]) == (2000, None, None)
    assert (receiver["sent"], receiver["received"], receiver["lost"]) == (None, 1999, 1)
    assert receiver["latency_us"]["p50"] is None


def test_pauses_that_barely_hold_do_not_pass_for_a_watchdog(sluice, launch):
    scenario = sluice.scenario(bench(memif_cables(), rate="100Gbps"))
    launch("switch", scenario, apart=True).wait_for("switching")
    tester = launch("test", "watchdog", scenario, "--set=test.longest_wait=500ms", apart=True)
    output, _ = tester.child.communicate(timeout=120)
    assert json.loads(output)["tests"][0]["verdict"] in ("fail", "skipped")
