"""The Debian package, unpacked somewhere else, and used from any folder by an ordinary user."""

import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SLUICE", ROOT / "build" / "sluice")).resolve().parent


@pytest.fixture(scope="module")
def shell():
    """shell(COMMAND) gives what it prints. $usr is the package's /usr."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        environment = {**os.environ, "BUILD": str(BUILD)}
        package = subprocess.check_output([ROOT / "scripts" / "package", folder], env=environment, text=True).strip()
        subprocess.run(["dpkg-deb", "--extract", package, f"{folder}/root"], check=True)
        usr = f"{folder}/root/usr"
        environment = {"PATH": f"{usr}/bin:/usr/bin", "PKG_CONFIG_PATH": f"{usr}/share/pkgconfig", "usr": usr}
        user = "nobody" if os.geteuid() == 0 else None

        def run(command):
            options = {"cwd": folder, "env": environment | {"package": package}, "user": user, "timeout": 300}
            return subprocess.check_output(["bash", "-ec", command], text=True, **options)

        yield run


def test_it_runs_the_example_a_lesson_and_a_plugin(shell):
    example = "$usr/share/sluice/examples/all-reduce.toml"
    (run,) = json.loads(shell(f"sluice run {example} --variant spray --json --out results"))["runs"]
    assert run["status"] == "completed" and run["jobs"][0]["bytes"] == 2 * 15 * 64 * 2**20
    assert "## Exercises" in shell("sluice lesson headroom")
    shell("g++ -shared -fPIC $(pkg-config --cflags sluice) $usr/share/sluice/examples/aimd.cpp -o aimd.so")
    output = shell(f"sluice run {example} --variant spray --json --plugin aimd.so --set nic.cc=aimd")
    (run,) = json.loads(output)["runs"]
    assert run["status"] == "completed"


def test_python_imports_it(shell):
    printed = shell("PYTHONPATH=$usr/lib/python3/dist-packages python3 $usr/share/sluice/examples/aimd.py")
    assert printed.count("p99 queue") == 3
    assert "py.typed" in shell("ls $usr/lib/python3/dist-packages/sluice")


def test_it_holds_the_rest_and_names_what_it_needs(shell):
    assert "Redistribution and use" in shell("cat $usr/share/doc/sluice/copyright")
    assert shell("cat $usr/share/sluice/sluice.lua") == (ROOT / "pcap" / "sluice.lua").read_text()
    assert shell("cat $usr/share/sluice/lessons/incast.md") == (ROOT / "lessons" / "incast.md").read_text()
    needs = shell("dpkg-deb --field $package Depends")
    assert all(name in needs for name in ("librte-eal", "librte-net-memif", "libisal"))


def test_the_man_page_has_the_commands_and_no_warning(shell):
    page = "zcat $usr/share/man/man1/sluice.1.gz | groff -man -Tascii"
    assert shell(f"{page} -ww -z 2>&1") == ""
    text = shell(f"{page} -P-cbou")
    assert all(words in text for words in ("sluice pcap stats", "--set KEY=VALUE", "SCENARIO", "EXIT STATUS"))


@pytest.mark.parametrize(
    "typed, offered",
    [
        ("sluice sw", "switch sweep"),
        ("sluice run x.toml --dil", "--dilate"),
        ("sluice pcap st", "stats"),
        ("sluice pcap replay --sp", "--speed"),
        ("sluice lesson dea", "deadlock"),
        ("sluice run --set switch.ecn.kmi", "switch.ecn.kmin="),
        ("sluice run ex", ""),
    ],
)
def test_completion(shell, typed, offered):
    script = f". $usr/share/bash-completion/completions/sluice.bash; COMP_WORDS=({typed})"
    script += f'; COMP_CWORD={len(typed.split()) - 1}; _sluice || true; echo "${{COMPREPLY[@]}}"'
    assert sorted(shell(script).split()) == sorted(offered.split())


def test_the_command_of_the_systemd_unit_serves_until_it_is_stopped(shell):
    unit = shell("cat $usr/lib/systemd/system/sluice-switch.service")
    (command,) = (line.removeprefix("ExecStart=") for line in unit.splitlines() if line.startswith("ExecStart="))
    shell('sed "s/sluice-example/sluice-$$/" $usr/share/sluice/examples/memif.toml >switch.toml')
    command = command.replace("/etc/sluice/", "") + " --set run.limit=60s"
    wait = shlex.quote("until sluice ctl counters --socket ./switch 2>/dev/null; do sleep 0.1; done")
    printed = shell(
        f"export RUNTIME_DIRECTORY=$PWD STATE_DIRECTORY=state; {command} &\n"
        f"timeout 60 sh -c {wait}; kill $!; wait $!; ls state"
    )
    assert "tx_prio3_bytes" in printed and "summary.json" in printed
