"""A run split over cores and MPI ranks gives the files that one core gives."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca", "pml", "ob1"]
MPIRUN += ["--mca", "btl", "self,vader", "--mca", "mpi_yield_when_idle", "1"]
# Open MPI 5 refuses loopback where there is another interface. On one machine it opens no connection of this kind.
if "(Open MPI) 4." in subprocess.getoutput("mpirun --version"):
    MPIRUN += ["--mca", "oob_tcp_if_include", "lo"]

# Servers, real data, events and side runs; then a run that is cut short, and one that deadlocks.
MIXED = """topology = { kind = "rail", servers = 6, gpus_per_server = 2, hosts_per_leaf = 2, spines = 2 }
switch.buffer = "1MB"
run = { alone = true, sample = "20us", warm_up = "30us" }
job.sum = { size = "600KB", verify = true, algorithm = "tree" }
job.serve = { pattern = "inference", duration = "150us", interval = "20us", nic.transport = "mrc", priority = 1 }
event = [{ at = "40us", link = ["leaf1", "spine0"], loss = 0.01 }, { at = "9us", storm = "host7", duration = "50us" }]
[[variant]]
name = "whole"
[[variant]]
name = "cut"
run = { limit = "90us", alone = false }
switch.flow_control = "credit"
topology.reroute_delay = "5us"
event = [{ at = "20us", link = ["leaf4", "spine1"], state = "down" }]
"""


def files_of(sluice, scenario, launcher, *options):
    folder = Path(sluice.folder, "-".join(["out", *launcher[-1:], *options]))
    command = [*launcher, sluice.binary, "run", scenario, "--json", "--out", folder, *options]
    result = subprocess.run(command, cwd=sluice.folder, capture_output=True, text=True, timeout=120)
    summary = json.loads(result.stdout)
    for run in summary["runs"]:
        del run["cost"]
    return {"status": result.returncode, "summary": summary} | {f.name: f.read_text() for f in folder.glob("*.csv")}


@pytest.mark.parametrize("name", ["mixed", "deadlock"])
def test_results_are_the_same_on_any_number_of_cores_and_ranks(sluice, name):
    lesson = [sluice.root / "lessons" / "deadlock.toml", "--variant=clockwise", "--variant=credits"]
    scenario, *options = [sluice.scenario(MIXED)] if name == "mixed" else lesson
    one = files_of(sluice, scenario, [], *options)
    assert len(one) > 8 and one["summary"]["runs"][1]["waiting"]
    assert files_of(sluice, scenario, [], *options, "--cores=2") == one
    for ranks, cores in (("1", 1), ("2", 1), ("4", 1), ("2", 2)):
        assert files_of(sluice, scenario, [*MPIRUN, "-n", ranks], *options, f"--cores={cores}") == one, (ranks, cores)


def test_a_rank_that_dies_ends_the_run_with_an_error(sluice):
    scenario = sluice.scenario('topology.kind = "leaf-spine"\njob.a.size = "100GB"\njob.a.pattern = "all-reduce"')
    command = [*MPIRUN, "-n", "2", "timeout", "100", sluice.binary, "run", scenario]
    with subprocess.Popen(command, cwd=sluice.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job:
        assert "0% of" in job.stderr.readline()
        time.sleep(0.2)
        pid = job.pid
        for _ in range(2):
            pid = int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[-1])
        os.kill(pid, signal.SIGKILL)
        out, _ = job.communicate(timeout=60)
    assert job.returncode != 0 and "completed" not in out


def test_ranks_with_different_scenarios_are_refused(sluice):
    seeded_by_rank = 'exec "$0" run "$1" --set=seed=$OMPI_COMM_WORLD_RANK'
    command = [*MPIRUN, "-n", "2", "sh", "-c", seeded_by_rank, sluice.binary, sluice.scenario(MIXED)]
    result = subprocess.run(command, cwd=sluice.folder, capture_output=True, text=True, timeout=120)
    assert result.returncode == 2 and "different scenarios" in result.stderr


def test_a_rank_outside_mpirun_is_refused(sluice):
    place = {"OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_RANK": "0", "OMPI_MCA_btl": "self"}
    result = sluice.call("run", sluice.scenario(MIXED), env=os.environ | place | {"OMPI_MCA_oob_tcp_if_include": "lo"})
    assert (result.returncode, result.stdout) == (2, "")


def test_mpirun_spreads_a_sweep(sluice):
    scenario = sluice.scenario('topology.hosts = 2\njob.f = { pattern = "flows", size = "10KB" }')
    command = [*MPIRUN, "-n", "3", sluice.binary, "sweep", scenario, "--seeds=6", "--out=o"]
    result = subprocess.run(command, cwd=sluice.folder, capture_output=True, text=True, timeout=120, check=True)
    assert result.stderr.count("2 of 2 points to run, 1 at a time") == 3
    assert (sluice.folder / "o" / "sweep.csv").read_text().count("completed") == 6
