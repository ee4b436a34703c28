// `sluice test`: a suite of tests against a switch or a pair of NICs.
#include <fmt/format.h>

#include <fstream>

#include "analysis/report/output_folder.hpp"
#include "core/quantity.hpp"
#include "core/spelling.hpp"
#include "scenario/input_files.hpp"
#include "testbed/cli/commands.hpp"
#include "testbed/cli/terminal_observer.hpp"
#include "testbed/load.hpp"
#include "testbed/search/tuning_problem.hpp"
#include "testbed/tester/report/test_report.hpp"

namespace sluice {
namespace {

using tester::TestResult;

Scenario load_one_variant(const Entry& document, const TestArguments& arguments,
                          const std::vector<std::string>& more = {}) {
  std::vector<std::string> assignments = arguments.assignments;
  assignments.insert(assignments.end(), more.begin(), more.end());
  Scenario scenario = load(document, assignments, arguments.variants);
  if (scenario.experiments.size() == 1) return scenario;
  throw InputError(fmt::format("{}: a test takes one variant at a time; pick one, as with --variant {}",
                               arguments.scenario, scenario.experiments.front().variant));
}

/// With one endless flow between the two NICs in place of its jobs.
Scenario with_traffic_for_nics(Entry document, const TestArguments& arguments, const Experiment& as_written) {
  const std::vector<HostId> hosts = tester::hosts_to_test(as_written, arguments.suite, false);
  if (Entry* const variants = document.find("variant")) {
    for (Entry& variant : variants->children) variant.take("job");
  }
  document.take("job");
  document.take("expect");
  const Bytes size = std::min(as_written.topology.link_at({hosts[0], 0}).rate.bytes_in(1h), kLargestMessage);
  document.merge(parse_document(
      fmt::format("job.test = {{ pattern = 'flows', from = {}, to = {}, priority = {}, size = '{}B' }}",
                  hosts[0], hosts[1], as_written.test.priority, size),
      arguments.scenario));
  return load_one_variant(document, arguments);
}

/// --require TEST.FIGURE>=NUMBER
class Requirements {
 public:
  Requirements(const std::vector<std::string>& texts, const std::vector<std::string>& tests) {
    for (const std::string& text : texts) {
      const std::string& figure = all_.emplace_back(text, "port-rates.rate_gbps>=99").figure;
      const std::string test = figure.substr(0, figure.find('.'));
      if (test != figure && std::ranges::count(tests, test) > 0) continue;
      throw InputError(fmt::format("--require {}: expected TEST.FIGURE, with one of this suite's tests: {}",
                                   text, fmt::join(tests, ", ")));
    }
  }

  void judge(TestResult& result) {
    for (const Requirement& each : all_) {
      if (!each.figure.starts_with(result.name + ".") || result.verdict == tester::Verdict::kSkipped)
        continue;
      const auto figure = std::ranges::find(result.figures, each.figure.substr(result.name.size() + 1),
                                            &tester::Figure::name);
      if (figure == result.figures.end()) {
        if (result.verdict != tester::Verdict::kFail)
          unknown_ = fmt::format("--require {}: {}", each.text, list_figures(result));
        continue;
      }
      const FigureRange range = figure->value ? FigureRange{*figure->value, *figure->value}
                                              : FigureRange{figure->at_least.value_or(-HUGE_VAL), HUGE_VAL};
      if (each.holds_throughout(range)) {
        if (result.verdict == tester::Verdict::kMeasured) result.verdict = tester::Verdict::kPass;
      } else if (figure->value || range.least > each.most.value_or(HUGE_VAL)) {
        result.verdict = tester::Verdict::kFail;
        result.text += fmt::format("; {} is required{}", each.text,
                                   figure->value ? fmt::format(", but it is {:g}", *figure->value) : "");
      } else {
        unmeasured_ = each.text;
      }
    }
  }

  /// Throws for one that could not be checked, which says nothing of the device.
  void require_checked(const tester::TestRun& run) const {
    if (!unknown_.empty()) throw InputError(unknown_);
    if (!unmeasured_.empty())
      throw RunError(
          fmt::format("--require {} was not checked, since that figure could not be measured", unmeasured_));
    for (const Requirement& each : all_) {
      if (run.find(each.figure.substr(0, each.figure.find('.')))->verdict == tester::Verdict::kSkipped)
        throw RunError(fmt::format("--require {} was not checked, since that test was skipped", each.text));
    }
  }

 private:
  static std::string list_figures(const TestResult& result) {
    std::vector<std::string> names(result.figures.size());
    std::ranges::transform(result.figures, names.begin(), &tester::Figure::name);
    return names.empty() ? "that test has no figures"
                         : fmt::format("that test's figures are {}", fmt::join(names, ", "));
  }

  std::string unknown_;
  std::string unmeasured_;
  std::vector<Requirement> all_;
};

/// A run can take minutes, so this is known first.
void check_junit_file(const std::filesystem::path& file, const std::vector<std::string>& inputs) {
  std::error_code error;
  for (const std::string& input : inputs) {
    if (std::filesystem::equivalent(file, input, error))
      throw InputError(fmt::format("--junit {}: the test reads that file", file.string()));
  }
  if (std::filesystem::is_directory(file, error) ||
      access(std::filesystem::absolute(file).parent_path().c_str(), W_OK) != 0)
    throw InputError(fmt::format("--junit {}: cannot write a file there", file.string()));
}

class TestCommand {
 public:
  explicit TestCommand(const TestArguments& arguments)
      : arguments_(arguments),
        document_(read_document(arguments.scenario)),
        scenario_(load_one_variant(document_, arguments)) {}

  int run() {
    const bool on_devices = !arguments_.is_virtual && !experiment().ports.empty();
    if (!on_devices && !arguments_.eal_arguments.empty())
      throw InputError("the virtual clock takes no arguments after --");
    const std::string resolved = scenario_.resolved;
    if (!on_devices && arguments_.suite == tester::kNicSuite)
      scenario_ = with_traffic_for_nics(document_, arguments_, experiment());
    const tester::MakeBench on_ports = [this](const tester::Bench::Plan& plan) {
      return make_device_bench(plan, arguments_.eal_arguments);
    };
    tester::TestPlan plan(experiment(), arguments_.suite, on_devices,
                          on_devices ? on_ports : tester::make_virtual_bench, observer_);
    Requirements requirements(arguments_.requirements, plan.names());
    claim_files();
    for (const std::string& warning : scenario_.warnings) spdlog::warn("{}", warning);
    catch_interrupts();

    const std::size_t width = std::ranges::max(plan.names(), {}, &std::string::size).size();
    const tester::TestRun run = plan.run([&](TestResult& result) {
      requirements.judge(result);
      if (arguments_.json) return;
      fmt::print("{}", table_row(result, width));
      (void)std::fflush(stdout);
    });
    report(run, resolved);
    if (!run.failure.empty()) throw RunError(run.failure);
    requirements.require_checked(run);
    return run.count(tester::Verdict::kFail) == 0 ? kExitFinished : kExitUnfinished;
  }

 private:
  [[nodiscard]] const Experiment& experiment() const { return scenario_.experiments.front(); }

  void claim_files() {
    std::vector<std::string> inputs = input_files(document_);
    if (arguments_.out)
      folder_.emplace(*arguments_.out,
                      std::vector<std::string>{"tests.json", "junit.xml", "curves.csv", "model.toml",
                                               "report.html", "scenario.toml"},
                      inputs);
    inputs.push_back(arguments_.scenario);
    if (arguments_.junit) check_junit_file(*arguments_.junit, inputs);
  }

  void report(const tester::TestRun& run, const std::string& resolved) {
    const auto model = tester::DeviceModel::of(run, experiment());
    const std::string json = results_json(run, model, scenario_.warnings);
    const bool has_results =
        run.count(tester::Verdict::kSkipped) < std::ssize(run.results) || run.failure.empty();
    if (arguments_.json || has_results) fmt::print("{}", arguments_.json ? json : table_end(run, model));
    if (arguments_.junit) write_whole_file(*arguments_.junit, results_junit(run));
    // A bench that never worked must not cost the results of an earlier run.
    if (!folder_ || (!has_results && folder_->had_results())) return;
    const std::string title =
        fmt::format("{}: {}", std::filesystem::path(arguments_.scenario).filename().string(), run.suite);
    folder_->write("tests.json", json);
    folder_->write("junit.xml", results_junit(run));
    folder_->write("curves.csv", curves_csv(run));
    folder_->write("model.toml", model.toml());
    folder_->write("report.html", results_page(run, model, title));
    folder_->write("scenario.toml", resolved);
    folder_->publish();
    for (const std::string& name : folder_->remove_earlier())
      spdlog::warn("{} is from an earlier run, and stays because it was edited",
                   (folder_->path() / name).string());
    if (!arguments_.json && has_results)
      fmt::print("\nFor the curves, open {}\n", (folder_->path() / "report.html").string());
  }

  const TestArguments& arguments_;
  Entry document_;
  Scenario scenario_;
  TerminalObserver observer_;
  std::optional<OutputFolder> folder_;
};

}  // namespace

int test_command(const TestArguments& arguments) {
  parse_option(
      "SUITE",
      kind::Name{{tester::kSuites.begin(), tester::kSuites.end()}, " (a test runs as part of its suite)"},
      arguments.suite);
  try {
    return TestCommand(arguments).run();
  } catch (const SettingError& error) {
    throw InputError(fmt::format("{}: {}: {}", arguments.scenario, error.key(), error.what()));
  }
}

}  // namespace sluice
