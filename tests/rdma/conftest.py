import json
import subprocess
from contextlib import contextmanager

import pytest

import rig as soft_roce

LEAF_SPINE = 'kind = "leaf-spine"\nleaves = 4\nspines = 2\nhosts_per_leaf = 1'


@pytest.fixture(scope="session")
def rig():
    try:
        with soft_roce.Rig() as made:
            yield made
    except soft_roce.Unavailable as reason:
        pytest.skip(str(reason))


class Lab:
    def __init__(self, rig, folder):
        self.rig, self.folder, self.scenario = rig, folder, folder / "s.toml"

    @contextmanager
    def switch(self, *settings, extra="", leaf_spine=False):
        """The example's, with these changes. Afterwards, `switched` holds its results."""
        text = soft_roce.EXAMPLE.read_text() + extra
        self.scenario.write_text(text.replace('kind = "star"\nhosts = 4', LEAF_SPINE) if leaf_spine else text)
        self.options = ["--json", *(f"--set={setting}" for setting in settings)]
        with self.rig.switch(self.scenario, *self.options, f"--out={self.folder / 'switch'}") as process:
            yield
            self.switched = json.loads(soft_roce.stop(process))["runs"][0]

    @contextmanager
    def capture(self, interface):
        """Afterwards, fields() reads it."""
        self.file = self.folder / f"{interface}.pcapng"
        command = soft_roce.inside(self.rig.fabric, "dumpcap", "-i", interface, "-s200", "-aduration:300", "-w-")
        with open(self.file, "wb") as file, subprocess.Popen(command, stdout=file, stderr=subprocess.PIPE) as dumpcap:
            try:
                next(line for line in dumpcap.stderr if line.startswith(b"File:"))
                yield
                self.rig.guests[0].run("sleep 1")  # dumpcap takes frames from the kernel in blocks
            finally:
                dumpcap.terminate()
                dumpcap.communicate()

    def fields(self, condition, *names):
        command = ["tshark", "-r", self.file, "-Y", condition, "-Tfields", *(f"-e{name}" for name in names)]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
        return [line.split("\t") for line in lines]

    def start_rank(self, number, *options, before=""):
        guest = self.rig.guests[number]
        guest.write("s.toml", self.scenario.read_text())
        words = ["sluice gen s.toml --verbs rxe0 --meet 10.0.0.1:7471", *self.options, *options]
        guest.start(f"{before} SLURM_PROCID={number} timeout 150 {' '.join(words)} 2>log; set -- $?; cat log; exit $1")

    def rank_result(self, number, status=0):
        """Its results, or else its log."""
        actual, output = self.rig.guests[number].finish()
        assert actual == status, output
        return json.JSONDecoder().raw_decode(output)[0]["runs"][0] if output.startswith("{") else output

    def run_emulated_rank(self, status=0):
        words = ["gen", self.scenario, "--hosts=2", "--meet=10.0.0.1:7471", *self.options]
        command = soft_roce.inside(self.rig.outside, soft_roce.SLUICE, *words)
        result = subprocess.run(command, capture_output=True, text=True, timeout=150)
        assert result.returncode == status, result.stderr + result.stdout
        return json.loads(result.stdout)["runs"][0]


@pytest.fixture
def lab(rig, tmp_path, runtime):
    return Lab(rig, tmp_path)
