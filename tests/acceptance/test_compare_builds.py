"""scripts/compare_builds.py tells builds that agree from builds that do not."""

import subprocess
import sys

TINY = 'topology.hosts = 3\njob.f = { pattern = "flows", from = "1-2", to = 0, size = "50KB" }'


def compare(sluice, old, new, *options):
    command = [sys.executable, sluice.root / "scripts" / "compare_builds.py", old, new, "--only=random"]
    command += ["--scenarios=.", "--timeout=60", *options]
    return subprocess.run(command, cwd=sluice.folder, capture_output=True, text=True, timeout=300)


def wrapper(sluice, script):
    path = sluice.folder / "wrapper"
    path.write_text(f"#!/bin/sh\nsluice='{sluice.binary}'\n{script}\n")
    path.chmod(0o755)
    return path


def test_a_build_agrees_with_itself(sluice):
    sluice.scenario(TINY)
    result = compare(sluice, sluice.binary, sluice.binary)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.startswith("4 cases and ") and "1 of them captures: 0 cases differ" in result.stdout


def test_a_changed_setting_shows_in_every_mode(sluice):
    sluice.scenario(TINY)
    result = compare(sluice, sluice.binary, wrapper(sluice, 'exec "$sluice" "$@" --set=switch.latency=777ns'))
    assert result.returncode == 1
    for mode in ("one", "cores", "mpi"):
        for place in ("stdout: line", "summary.json: runs[0].", "flows.csv: line 2", "report.html: line"):
            assert f"random/s [{mode}]: {place}" in result.stdout
    assert "random/s [one]: capture.pcapng: frame" in result.stdout


def test_a_refused_scenario_is_no_agreement(sluice):
    sluice.scenario("topology.hosts = -1")
    result = compare(sluice, sluice.binary, sluice.binary, "--modes=one")
    assert result.returncode == 1 and "random/s [one]: not compared: OLD refused the input" in result.stdout


def test_the_old_build_runs_again_only_for_a_changed_scenario(sluice):
    log = sluice.folder / "calls"
    old = wrapper(sluice, f'echo "$1" >>"{log}"\nexec "$sluice" "$@"')
    for text, runs in ((TINY, 1), (TINY, 1), (TINY.replace("50KB", "60KB"), 2)):
        sluice.scenario(text)
        assert compare(sluice, old, sluice.binary, "--modes=one", "--keep=kept").returncode == 0
        assert log.read_text().count("run") == runs
