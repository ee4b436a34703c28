"""Every lesson's claims hold, and what its page tells a student to type works."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[2] / "lessons"
NAMES = sorted(page.stem for page in FOLDER.glob("*.md"))


def test_all_are_listed(sluice):
    assert sorted(re.findall(r"^ ?\d+  (\S+)", sluice.call("lesson").stdout, re.M)) == NAMES
    assert len(NAMES) == 11


@pytest.mark.parametrize("name", NAMES)
def test_its_claims_hold(sluice, name):
    result = sluice.call("lesson", name)
    claims = (FOLDER / f"{name}.toml").read_text().count("[[expect]]")
    assert result.returncode == 0, result.stdout
    assert result.stdout.count("\n  ok  ") >= claims > 2
    parts = ["## Predict", "## Result", "wall time", "## Look", "report.html", "Wireshark", "## Exercises"]
    assert re.search(".*".join(parts), result.stdout, re.S)


@pytest.mark.parametrize("name", NAMES)
def test_its_exercises_are_accepted(sluice, name):
    page = " ".join((FOLDER / f"{name}.md").read_text().split())
    scenario = sluice.scenario(sluice.call("lesson", name, "--scenario").stdout)
    options = [text for text in re.findall(r"`(--(?:set|variant) [^`]*)`", page) if "..." not in text]
    for each in options:
        result = sluice.call("run", scenario, "--json", "--set=run.limit=1us", *shlex.split(each))
        assert result.returncode != 2 and json.loads(result.stdout)["expectations"], result.stderr


def test_wireshark_knows_every_field_that_the_pages_name(sluice):
    text = " ".join(page.read_text() for page in FOLDER.glob("*.md"))
    named = set(re.findall(r"`((?:macc|infiniband|ip|mrc|sluice_credit)\.[\w.]+)", text))
    settings = ["--set=run.limit=50us", "--variant=credits", "--capture=all", "--json"]
    (run,) = json.loads(sluice.call("lesson", "flow-control", *settings).stdout)["runs"]
    command = ["tshark", f"-Xlua_script:{sluice.root / 'pcap' / 'sluice.lua'}", "-r", sluice.folder / "capture.pcapng"]
    fields = [f"-e{field}" for field in ["sluice_credit.lane", *named]]
    rows = subprocess.run([*command, "-Tfields", *fields], capture_output=True, text=True, check=True).stdout
    assert len(named) > 8
    assert sum(row.startswith("3\t") for row in rows.splitlines()) == run["totals"]["credit_frames"] > 0


def test_credits_and_the_watchdog_work_live(sluice):
    (run,) = sluice.runs(FOLDER / "flow-control.toml", "--live", "--variant=credits", "--set=expect.5.at_most=1")
    assert (run["status"], run["totals"]["drops"], run["totals"]["pauses"]) == ("completed", 0, 0)
    assert run["totals"]["credit_frames"] > 1000
    result = sluice.call("run", FOLDER / "pause-storm.toml", "--dilate=20", "--variant=drop", "--json")
    (run,) = json.loads(result.stdout)["runs"]
    assert run["status"] == "completed" and run["totals"]["storms"] >= 1
    assert run["totals"]["drops"] == run["totals"]["drops_by_cause"]["watchdog"] > 0


def test_no_warning_answers_the_question_before_it_is_asked(sluice):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL, "text": True}
    output = subprocess.run([sluice.binary, "lesson", "headroom"], check=True, **options).stdout
    assert output.index("## Result") < output.index("warning")
