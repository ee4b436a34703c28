"""Background processes and network namespaces, all of which end with their test."""

import json
import os
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest


def eventually(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("it never came about")


@pytest.fixture
def until():
    """until(condition) waits for up to 30 s."""
    return eventually


class Process:
    def __init__(self, command, folder):
        self.log = folder / f"{uuid.uuid4().hex}.log"
        with open(self.log, "w") as log:
            self.child = subprocess.Popen(
                list(map(str, command)), cwd=folder, text=True, stdout=subprocess.PIPE, stderr=log
            )

    def wait_for(self, text, count=1):
        for _ in range(600):
            if self.log.read_text().count(text) >= count:
                return self
            try:
                self.child.wait(0.05)
                break
            except subprocess.TimeoutExpired:
                continue
        pytest.fail(f"no {text!r} in: {self.log.read_text()}")

    def result(self, status=0):
        output, _ = self.child.communicate(timeout=120)
        assert self.child.returncode == status, self.log.read_text() + output
        return json.loads(output)["runs"][0]

    def stop(self, how=signal.SIGINT, status=0):
        self.child.send_signal(how)
        return self.result(status)


@pytest.fixture
def launch(sluice, runtime):
    """launch("switch", scenario, ..., within=NAMESPACE) starts Sluice with --json. It stops itself after 100 s.

    With `apart`, switches and generators get a CPU each, as the manual asks, and go ahead of other work.
    """
    started = []
    cpus = sorted(os.sched_getaffinity(0))

    def start(command, scenario, *arguments, within=None, apart=False):
        prefix = ["ip", "netns", "exec", within] if within else []
        if apart:
            prefix += ["nice", "-n-20", "taskset", "-c", cpus[0 if command == "switch" else -1]]
        own = [sluice.binary, command, scenario, "--json", "--set=run.limit=100s", *arguments]
        started.append(Process(prefix + own, sluice.folder))
        return started[-1]

    yield start
    for process in started:
        process.child.kill()
        process.child.communicate()


@pytest.fixture
def nics(sluice, runtime, monkeypatch):
    """nics("ice", cable, end, ...) names a test NIC, which programs started from now on can open."""
    monkeypatch.setenv("LD_PRELOAD", str(Path(sluice.binary).parent / "tests" / "libtest-nic.so"))
    monkeypatch.setenv("ASAN_OPTIONS", os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0")

    def device(profile, cable, end, **options):
        options = {"profile": profile, "cable": f"{runtime}/cable{cable}", "end": end, **options}
        return f"net_null_nic{cable}{end}," + ",".join(f"{key}={value}" for key, value in options.items())

    return device


class Network:
    """Namespace `switch` has sw0, sw1, ...; each is a veth to eth0 in hosts[n]."""

    def __init__(self):
        self.made = []
        self.switch = self.add_namespace()
        self.hosts = []

    def add_namespace(self):
        name = f"sluice-{uuid.uuid4().hex[:8]}"
        if subprocess.run(["ip", "netns", "add", name], capture_output=True).returncode != 0:
            pytest.skip("cannot make a network namespace here")
        self.made.append(name)
        # Without this the kernel would speak on interfaces that are Sluice's.
        self.run(name, "sh", "-c", "echo 1 > /proc/sys/net/ipv6/conf/default/disable_ipv6")
        return name

    def add_host(self, *addresses):
        host, near = self.add_namespace(), f"sw{len(self.hosts)}"
        self.hosts.append(host)
        if addresses:
            self.run(host, "sh", "-c", "echo 0 > /proc/sys/net/ipv6/conf/default/disable_ipv6")
        self.run(self.switch, "ip", "link", "add", near, "type", "veth", "peer", "eth0", "netns", host)
        for namespace, interface in ((self.switch, near), (host, "eth0")):
            self.run(namespace, "ip", "link", "set", interface, "mtu", "4200", "up")
        self.run(host, "ethtool", "-K", "eth0", "tx", "off")
        for address in addresses:
            self.run(host, "ip", "address", "add", address, "dev", "eth0", *(["nodad"] if ":" in address else []))
        return host

    @staticmethod
    def run(namespace, *command, check=True):
        inside = ["ip", "netns", "exec", namespace]
        result = subprocess.run([*inside, *command], capture_output=True, text=True, timeout=60)
        assert result.returncode == 0 or not check, result.stdout + result.stderr
        return result.stdout


@pytest.fixture
def network():
    if os.geteuid() != 0:
        pytest.skip("network namespaces need root")
    made = Network()
    yield made
    for name in made.made:
        subprocess.run(["ip", "netns", "delete", name], check=True)
