#include <spdlog/spdlog.h>

#include <atomic>
#include <csignal>
#include <ctime>

#include "testbed/cli/commands.hpp"
#include "testbed/cli/progress_line.hpp"
#include "testbed/fabric/eal.hpp"
#include "testbed/fabric/live_clock.hpp"
#include "testbed/fabric/virtual_clock.hpp"
#include "testbed/report/comparison_table.hpp"
#include "testbed/report/csv_tables.hpp"
#include "testbed/report/output_folder.hpp"
#include "testbed/report/summary_json.hpp"
#include "testbed/scenario/scenario.hpp"

namespace sluice {
namespace {

std::atomic<bool> interrupted = false;

/// The first signal ends the run and keeps its results. A second ends the process.
void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

/// Nothing for the virtual clock.
std::optional<double> dilation_of(const RunArguments& arguments) {
  if (!arguments.dilate) return arguments.live ? std::optional(1.0) : std::nullopt;
  try {
    return kind::Number{1, 100'000}.parse(Value{*arguments.dilate});
  } catch (const InputError& error) {
    throw InputError(fmt::format("--dilate: {}", error.what()));
  }
}

/// The last ones, since the kernel favours the first with its own work.
std::vector<unsigned> live_cpus() {
  const std::vector<unsigned> cpus = usable_cpus();
  if (cpus.size() < kLiveLcores) {
    throw InputError(fmt::format(
        "the live clock needs {} CPUs, and this process may use {}; leave out --live and --dilate to "
        "run on the virtual clock",
        kLiveLcores, cpus.size()));
  }
  return {cpus.end() - kLiveLcores, cpus.end()};
}

RunResult run_and_measure(const Experiment& experiment, std::optional<double> dilation) {
  ProgressLine line(experiment);
  const ProgressObserver observer = [&line](const Progress& progress) {
    line.update(progress);
    return !interrupted;
  };
  if (!dilation) {
    Fabric fabric(experiment);
    return measure(fabric, run_on_virtual_clock(fabric, {.observer = observer}));
  }
  Fabric fabric(experiment, shortest_live_timeout(experiment, *dilation));
  const LiveOutcome live = run_on_live_clock(fabric, {*dilation, observer});
  return measure(fabric, live.outcome, LiveResult{*dilation, live.timing});
}

RunResult run_with_cost(const Experiment& experiment, std::optional<double> dilation) {
  const auto wall_start = std::chrono::steady_clock::now();
  const std::clock_t cpu_start = std::clock();
  RunResult result = run_and_measure(experiment, dilation);
  result.cost = {std::chrono::duration<double>(std::chrono::steady_clock::now() - wall_start).count(),
                 static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC};
  return result;
}

struct OutputFile {
  std::string name;
  std::function<std::string()> content;
};

std::vector<OutputFile> output_files(const Scenario& scenario, const std::vector<RunResult>& runs) {
  return {{"scenario.toml", [&] { return scenario.resolved; }},
          {"summary.json", [&] { return summary_json(runs, scenario.warnings); }},
          {"jobs.csv", [&] { return jobs_csv(runs); }},
          {"flows.csv", [&] { return flows_csv(runs); }},
          {"ports.csv", [&] { return ports_csv(runs); }},
          {"hosts.csv", [&] { return hosts_csv(runs); }}};
}

}  // namespace

int run_command(const RunArguments& arguments) {
  const std::optional<double> dilation = dilation_of(arguments);
  const std::vector<unsigned> cpus = dilation ? live_cpus() : std::vector<unsigned>{};
  const Scenario scenario =
      load_scenario(read_document(arguments.scenario), arguments.assignments, arguments.variants);
  for (const std::string& warning : scenario.warnings) spdlog::warn("{}", warning);

  std::vector<RunResult> runs;
  const std::vector<OutputFile> files = output_files(scenario, runs);
  std::optional<OutputFolder> folder;
  if (arguments.out) {
    std::vector<std::string> names(files.size());
    std::ranges::transform(files, names.begin(), &OutputFile::name);
    folder.emplace(*arguments.out, names);
  }

  catch_interrupts();
  start_eal(cpus);
  for (const Experiment& experiment : scenario.experiments) {
    runs.push_back(run_with_cost(experiment, dilation));
    if (interrupted) break;
  }
  const std::size_t skipped = scenario.experiments.size() - runs.size();
  if (skipped > 0)
    spdlog::warn("interrupted, with {} of {} variants not run", skipped, scenario.experiments.size());

  // The files come first, since a closed pipe on standard output ends the process; but a full disk must not
  // cost the user the table.
  std::exception_ptr write_failure;
  try {
    for (const OutputFile& file : files) {
      if (folder) folder->write(file.name, file.content());
    }
  } catch (const RunError&) {
    write_failure = std::current_exception();
  }
  fmt::print("{}", arguments.json ? summary_json(runs, scenario.warnings) : comparison_table(runs));
  if (write_failure) std::rethrow_exception(write_failure);

  const auto completed = [](const RunResult& run) { return run.status == Status::kCompleted; };
  return skipped == 0 && std::ranges::all_of(runs, completed) ? kExitFinished : kExitUnfinished;
}

}  // namespace sluice
