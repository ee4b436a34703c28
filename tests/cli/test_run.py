"""What `sluice run` prints and keeps."""

import csv
import json
import os
import signal
import time

import pytest

VARIANTS = """
topology.hosts = 3

[[job]]
name = "=1+1, \\"é\\""
pattern = "flows"
size = "1MB"

[[variant]]
name = "usual"

[[variant]]
name = "slow"
topology.host_rate = "25Gbps"
cc.dcqcn.flavour = "paper"
job = [{ name = "extra", start = "5ms", size = "1KB" }]
"""

ENDLESS = '[[job]]\nname = "short"\nsize = "1KB"\n[[job]]\nname = "long"\nsize = "1TB"\n[[variant]]\n[[variant]]\n'

needs_two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="the live clock needs two CPUs")


def without_cost(runs):
    return [{**run, "cost": None} for run in runs]


def test_the_summary_has_the_promised_fields(sluice):
    summary = json.loads(sluice.call("run", sluice.scenario(VARIANTS), "--json").stdout)
    run = summary["runs"][0]
    assert summary["format"] == 1 and summary["version"]
    assert [run[key] for key in ("variant", "seed", "clock", "dilate", "kept_up", "status")] == [
        "usual", 1, "virtual", None, None, "completed"
    ]
    assert all(finding["kind"] and finding["text"] for finding in run["findings"])
    assert {"name", "time_us", "ideal_us", "busbw_gbps", "wrong", "fct_us"} <= run["jobs"][0].keys()
    assert run["jobs"][0]["wrong"] is None
    assert run["jobs"][0]["fct_us"].keys() == {"mean", "p50", "p99", "max"}
    assert {"packet_hops", "drops", "trims", "ecn_marks", "cnps", "pauses", "retransmits"} <= run["totals"].keys()
    assert run["cost"].keys() == {"wall_s", "cpu_s"}


def test_the_table_sets_the_variants_side_by_side(sluice):
    scenario = sluice.scenario(VARIANTS)
    rows = [line.split() for line in sluice.call("run", scenario).stdout.splitlines()]
    assert rows[0] == ["variant", "usual", "slow"]
    assert ["time", "(us)", *(f"{run['jobs'][0]['time_us']:.1f}" for run in sluice.runs(scenario))] in rows


def test_set_outranks_a_variant_and_says_so(sluice):
    result = sluice.call("run", sluice.scenario(VARIANTS), "--json", "--set", "topology.host_rate=50G")
    usual, slow = json.loads(result.stdout)["runs"]
    assert usual["jobs"][0]["ideal_us"] == slow["jobs"][0]["ideal_us"]
    assert 'overrides what variant "slow" sets' in result.stderr


def test_a_job_outranks_a_host_which_outranks_the_scenario(sluice):
    scenario = sluice.scenario(
        'nic.mtu = 4096\nnode.host1.nic.mtu = 1024\n[[job]]\nname = "f"\npattern = "flows"\nsize = "8KiB"\n'
    )

    def data_packets(sender, **settings):
        run = sluice.runs(scenario, job__f__from=sender, **settings)[0]
        return run["totals"]["packet_hops"] // 2 - 1

    assert [data_packets(2), data_packets(1), data_packets(1, job__f__nic__mtu=512)] == [2, 8, 16]


def test_out_keeps_a_scenario_that_reruns_the_same_runs(sluice):
    runs = sluice.runs(sluice.scenario(VARIANTS), "--out", "out", seed=7, topology__loss="0.5%")
    assert json.loads((sluice.folder / "out" / "summary.json").read_text())["runs"] == runs
    assert without_cost(sluice.runs("out/scenario.toml", "--out", "out")) == without_cost(runs)


def test_csv_tables_agree_with_the_summary_and_keep_names_as_text(sluice):
    run = sluice.runs(sluice.scenario(VARIANTS), "--out", "out", "--variant", "usual")[0]

    def table(name):
        with open(sluice.folder / "out" / name, newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    assert table("jobs.csv")[0]["job"] == "'=1+1, \"é\""
    assert max(float(row["fct_us"]) for row in table("flows.csv")) == run["jobs"][0]["time_us"]
    assert sum(int(row["frames_sent"]) for row in table("ports.csv")) == run["totals"]["packet_hops"]
    assert [int(row["bytes_delivered"]) for row in table("hosts.csv")] == [2_000_000, 0, 0]


def test_out_does_not_replace_a_users_file(sluice):
    result = sluice.call("run", sluice.scenario(VARIANTS, "scenario.toml"), "--out", ".")
    assert result.returncode == 2
    assert (sluice.folder / "scenario.toml").read_text(encoding="utf-8") == VARIANTS


def test_out_does_not_replace_a_file_that_was_edited(sluice):
    sluice.runs(sluice.scenario(VARIANTS), "--out", "out")
    with open(sluice.folder / "out" / "scenario.toml", "a", encoding="utf-8") as file:
        file.write("# mine\n")
    assert sluice.call("run", "out/scenario.toml", "--out", "out").returncode == 2
    assert (sluice.folder / "out" / "scenario.toml").read_text(encoding="utf-8").endswith("# mine\n")


def test_a_flavour_that_a_resolved_scenario_overrules_draws_a_warning(sluice):
    sluice.runs(sluice.scenario('[[job]]\nsize = "1KB"\n'), "--out", "out")
    assert "spells out" in sluice.call("run", "out/scenario.toml", "--set", "cc.dcqcn.flavour=ns3").stderr
    assert sluice.call("run", "s.toml", "--set", "cc.dcqcn.flavour=ns3").stderr == ""


def test_unfinished_work_exits_1_and_names_who_waits(sluice):
    result = sluice.call("run", sluice.scenario('[[job]]\nname = "r"\n'), "--set", "topology.loss=1")
    assert result.returncode == 1
    assert "unfinished" in result.stdout and "rank 0 (host0) gave up on rank 1 (host1)" in result.stdout


@pytest.mark.parametrize("clock", [[], pytest.param(["--dilate", "200"], marks=needs_two_cpus)])
def test_a_long_run_shows_progress_and_ctrl_c_keeps_the_results(sluice, clock):
    with sluice.start("run", sluice.scenario(ENDLESS), "--out", "out", *clock) as process:
        size = process.stderr.readline()
        progress = process.stderr.readline()
        # `timeout` sends its signal twice.
        for _ in range(2):
            process.send_signal(signal.SIGINT)
            time.sleep(0.0001)
        process.communicate(timeout=60)
    assert "0% of 14 TB, with about 3418 million packets left" in size
    assert "of 14 TB" in progress and "left" in progress
    assert process.returncode == 1
    (run,) = json.loads((sluice.folder / "out" / "summary.json").read_text())["runs"]
    assert run["status"] == "interrupted"
    assert run["jobs"][0]["time_us"] > 0 and run["jobs"][1]["time_us"] is None


@needs_two_cpus
def test_a_live_run_that_is_stopped_for_a_while_says_so_and_loses_nothing(sluice):
    scenario = sluice.scenario(
        'topology.hosts = 5\nnic.cc = "none"\nlive.catch_up = "100us"\nlive.timeout_floor = "30s"\n'
        '[[job]]\npattern = "flows"\nsize = "30MB"\nverify = true\n'
    )
    with sluice.start("run", scenario, "--dilate", 100, "--json") as process:
        for _ in range(1000):
            if process.poll() is not None:
                break
            for action in (signal.SIGSTOP, signal.SIGCONT):
                process.send_signal(action)
                time.sleep(0.05)
        (run,) = json.loads(process.communicate(timeout=60)[0])["runs"]
    assert (run["clock"], run["dilate"], run["status"], run["kept_up"]) == ("live", 100, "completed", False)
    assert run["totals"]["pauses"] > 0 and run["totals"]["drops"] == 0 and run["jobs"][0]["wrong"] == 0
    assert f"Try --dilate {run['timing']['suggested_dilate']}" in run["findings"][0]["text"]


def test_live_on_one_cpu_is_refused(sluice):
    cpu = min(os.sched_getaffinity(0))
    result = sluice.call("run", sluice.scenario(VARIANTS), "--live", preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
    assert result.returncode == 2 and "needs 2 CPUs" in result.stderr


def test_top_without_a_running_process_says_so(sluice):
    result = sluice.call("top", "--socket", "nowhere")
    assert result.returncode == 2 and "nothing answers at nowhere" in result.stderr


def test_the_settings_page_is_current(sluice):
    page = (sluice.root / "docs" / "settings.md").read_text(encoding="utf-8")
    assert sluice.call("list", "--markdown").stdout == page, "run: build/sluice list --markdown > docs/settings.md"


def test_a_job_names_its_controllers_with_their_flavours(sluice):
    text = 'topology.hosts = 3\nnode.host2.nic.cc = "none"\njob.j = { size = "3KB" }\ncc.dcqcn.flavour = "paper"'
    assert sluice.runs(sluice.scenario(text))[0]["jobs"][0]["cc"] == "dcqcn (paper), none"
