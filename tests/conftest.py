"""Runs the program as a user would. SLUICE names the binary."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


class Sluice:
    binary = os.path.abspath(os.environ.get("SLUICE", ROOT / "build" / "sluice"))
    root = ROOT

    def __init__(self, folder):
        self.folder = folder

    def scenario(self, text, name="s.toml"):
        (self.folder / name).write_text(text, encoding="utf-8")
        return name

    def start(self, *arguments, **options):
        command = [self.binary, *map(str, arguments)]
        return subprocess.Popen(
            command, cwd=self.folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options
        )

    def call(self, *arguments, **options):
        with self.start(*arguments, **options) as process:
            try:
                out, err = process.communicate(timeout=300)
            finally:
                process.kill()
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def runs(self, scenario, *arguments, status=0, **settings):
        """The "runs" of the summary. A keyword such as nic__mtu=1000 stands for --set nic.mtu=1000."""
        assignments = [f"--set={key.replace('__', '.')}={value}" for key, value in settings.items()]
        result = self.call("run", scenario, "--json", *arguments, *assignments)
        assert result.returncode == status, result.stderr + result.stdout
        return json.loads(result.stdout)["runs"]


@pytest.fixture
def sluice(tmp_path):
    return Sluice(tmp_path)


@pytest.fixture
def runtime(monkeypatch):
    """A folder of the test's own for control sockets. pytest's are too deep for a socket's name."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        yield folder


@pytest.fixture(scope="session")
def plugin_compiler(tmp_path_factory):
    """The start of a command that builds a plugin against the installed headers alone."""
    folder = tmp_path_factory.mktemp("installed")
    install = ["meson", "install", "--quiet", "--no-rebuild", "--tags=devel", "--destdir", folder]
    subprocess.run([*install, "-C", Path(Sluice.binary).parent], check=True)
    (described,) = folder.rglob("sluice.pc")
    flags = subprocess.run(["pkg-config", "--cflags", described], check=True, capture_output=True, text=True).stdout
    return ["g++", "-shared", "-fPIC", *flags.split()]
