#include "testbed/cli/runner.hpp"

#include <fmt/format.h>

#include "testbed/cli/progress_line.hpp"
#include "testbed/cli/scenario_command.hpp"
#include "testbed/fabric/eal.hpp"
#include "testbed/fabric/live_clock.hpp"
#include "testbed/fabric/virtual_clock.hpp"

namespace sluice {
namespace {

std::optional<double> dilation_of(const ClockArguments& arguments) {
  if (!arguments.dilate) return arguments.live ? std::optional(1.0) : std::nullopt;
  return parse_option("--dilate", kind::Number{1, 100'000}, *arguments.dilate);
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

}  // namespace

FabricRunner::FabricRunner(const ClockArguments& arguments)
    : dilation_(dilation_of(arguments)), cpus_(dilation_ ? live_cpus() : std::vector<unsigned>{}) {}

void FabricRunner::start() const {
  EalOptions eal;
  for (const unsigned cpu : cpus_) eal.workers.push_back({cpu});
  start_eal(eal);
}

RunResult FabricRunner::run(const Experiment& experiment, FabricOptions options) const {
  ProgressLine line(experiment);
  const ProgressObserver observer = [&line](const Progress& progress) {
    line.update(progress);
    return !was_interrupted();
  };
  if (!dilation_) {
    Fabric fabric(experiment, std::move(options));
    return measure(fabric, run_on_virtual_clock(fabric, {.observer = observer}));
  }
  options.shortest_timeout = shortest_live_timeout(experiment, *dilation_);
  Fabric fabric(experiment, std::move(options));
  const LiveOutcome live = run_on_live_clock(fabric, {*dilation_, observer});
  return measure(fabric, live.outcome, LiveResult{*dilation_, live.timing});
}

}  // namespace sluice
