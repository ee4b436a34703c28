#include <fmt/format.h>

#include "testbed/cli/progress_line.hpp"
#include "testbed/cli/scenario_command.hpp"
#include "testbed/fabric/eal.hpp"
#include "testbed/fabric/live_clock.hpp"
#include "testbed/fabric/virtual_clock.hpp"

namespace sluice {
namespace {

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
    return !was_interrupted();
  };
  if (!dilation) {
    Fabric fabric(experiment);
    return measure(fabric, run_on_virtual_clock(fabric, {.observer = observer}));
  }
  Fabric fabric(experiment, {.shortest_timeout = shortest_live_timeout(experiment, *dilation)});
  const LiveOutcome live = run_on_live_clock(fabric, {*dilation, observer});
  return measure(fabric, live.outcome, LiveResult{*dilation, live.timing});
}

}  // namespace

int run_command(const RunArguments& arguments) {
  const std::optional<double> dilation = dilation_of(arguments);
  EalOptions eal;
  for (const unsigned cpu : dilation ? live_cpus() : std::vector<unsigned>{}) eal.workers.push_back({cpu});
  ScenarioCommand command(arguments);
  for (const Experiment& experiment : command.experiments()) command.require_jobs(experiment);
  start_eal(eal);
  for (const Experiment& experiment : command.experiments()) {
    command.record([&] { return run_and_measure(experiment, dilation); });
    if (was_interrupted()) break;
  }
  return command.report();
}

}  // namespace sluice
