"""Plugins, built as their authors would build them: against the installed headers alone."""

import csv
import re
import subprocess

import pytest

INCAST = 'topology.hosts = 9\n[[job]]\nname = "f"\npattern = "flows"\nsize = "2MB"\n'

FAULTY = """
#include <cmath>
#include "cc/registry.hpp"
using namespace sluice;
struct Flow final : Controller {
  Flow(const FlowContext& flow, std::string fault) : Controller(flow), fault(fault) {}
  void on_ack(Time now, const Ack&) override {
    if (fault == "timer") decide().wake_at = now;
    else if (fault == "window") decide().window_bytes = NAN;
    else decide().rate_bps = std::stod(fault);
  }
  std::string fault;
};
struct Faulty final : Algorithm {
  void declare(Settings& settings) override { settings.add("fault", fault, kind::Text{}, ""); }
  std::unique_ptr<Controller> start_flow(const FlowContext& flow) const override {
    return std::make_unique<Flow>(flow, fault);
  }
  std::string fault = "0";
};
struct Counter final : PathChooser {
  Entropy choose(Time) override { return next++; }
  Entropy next = 16000;
};
struct Counting final : PathAlgorithm {
  std::unique_ptr<PathChooser> start_flow(const PathContext&) const override { return std::make_unique<Counter>(); }
};
const bool kBoth = register_algorithm<Faulty>("faulty") && register_algorithm<Counting>("counting");
"""


@pytest.fixture(scope="module")
def build(request, tmp_path_factory, plugin_compiler):
    """build(SOURCE) gives a plugin's path."""
    root, folder = request.config.rootpath, tmp_path_factory.mktemp("plugins")
    built = {}

    def compile_once(source):
        if source not in built:
            built[source] = folder / f"{len(built)}.so"
            command = [*plugin_compiler, "-xc++", "-", "-o", built[source]]
            subprocess.run(command, input=source, text=True, check=True)
        return built[source]

    compile_once.example = (root / "examples" / "aimd.cpp").read_text()
    compile_once.registry = (root / "cc" / "registry.hpp").read_text()
    return compile_once


def test_the_example_has_settings_and_traces_and_conforms(sluice, build):
    plugin = build(build.example)
    assert "[cc.aimd]  Additive increase" in sluice.call("list", "--plugin", plugin).stdout
    scenario = sluice.scenario('nic.cc = "aimd"\nrun.sample = "50us"\n' + INCAST)
    gentle, harsh = (sluice.runs(scenario, "--plugin", plugin, "--out=o", cc__aimd__keep=k)[0] for k in (1, 0.3))
    assert gentle["totals"]["ecn_marks"] > 2 * harsh["totals"]["ecn_marks"] > 0
    with open(sluice.folder / "o" / "traces.csv") as table:
        assert max(float(row["value"]) for row in csv.DictReader(table) if row["variable"] == "cc.cuts") > 0
    refusal = sluice.call("run", scenario, "--plugin", plugin, "--set=cc.aimd.keep=2")
    assert refusal.returncode == 2 and "cc.aimd.keep: 2 is not allowed" in refusal.stderr
    assert sluice.call("conform", "aimd", "--plugin", plugin).returncode == 0


def test_every_algorithm_conforms(sluice):
    result = sluice.call("conform")
    assert result.returncode == 0, result.stdout
    listed = sluice.call("list").stdout
    passed = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("ok  ")]
    for kind, trials in {"cc": 6, "receiver": 7, "paths": 5, "balance": 5, "buffer_policy": 5}.items():
        names = re.findall(rf"^\[{kind}\.([\w-]+)\]", listed, re.MULTILINE)
        assert names and all(passed.count(name) >= trials for name in names)


@pytest.mark.parametrize(
    "fault, message",
    [
        ("nan", "a rate of nan b/s"),
        ("0", "a rate of 0 b/s"),
        ("-5", "a rate of -5 b/s"),
        ("window", "a window of nan B"),
        ("timer", "its timer in the past"),
    ],
)
def test_a_faulty_controller_stops_the_run_with_its_name(sluice, build, fault, message):
    scenario = sluice.scenario(f'nic.cc = "faulty"\ncc.faulty.fault = "{fault}"\n' + INCAST)
    (run,) = sluice.runs(scenario, "--plugin", build(FAULTY), status=1)
    assert run["status"] == "failed"
    assert run["reason"].startswith('the controller "faulty"') and message in run["reason"]


def test_a_faulty_controller_fails_the_suite_and_a_faulty_chooser_the_run(sluice, build):
    result = sluice.call("conform", "faulty", "--plugin", build(FAULTY))
    assert result.returncode == 1 and result.stdout.count("FAIL") == 6
    scenario = sluice.scenario('nic.paths = "counting"\n' + INCAST)
    assert sluice.runs(scenario, "--plugin", build(FAULTY), job__f__size="1MB")[0]["status"] == "completed"
    assert '"counting" chose 16384' in sluice.runs(scenario, "--plugin", build(FAULTY), status=1)[0]["reason"]


def test_what_is_no_plugin_for_this_version_is_refused(sluice, build):
    newer = build.registry.replace("kInterfaceVersion = ", "kInterfaceVersion = 9").replace("#pragma once", "")
    for plugin, message in [
        (build(build.example.replace('#include "cc/registry.hpp"', newer)), "built for plugin interface 9"),
        (build(build.example.replace('("aimd")', '("dcqcn")')), 'already an algorithm called "dcqcn"'),
        (build("int nothing;"), "registers no algorithm"),
        (sluice.scenario(INCAST * 9), "invalid ELF header"),
        ("missing.so", "No such file"),
    ]:
        result = sluice.call("list", "--plugin", plugin)
        assert result.returncode == 2 and message in result.stderr and result.stderr.count("\n") == 1
