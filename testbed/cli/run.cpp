#include "testbed/cli/runner.hpp"
#include "testbed/cli/scenario_command.hpp"
#include "testbed/report/side_runs.hpp"

namespace sluice {

int run_command(const RunArguments& arguments) {
  const FabricRunner runner(arguments);
  ScenarioCommand command(arguments);
  return run_and_report(command, runner);
}

int run_and_report(ScenarioCommand& command, const FabricRunner& runner) {
  for (const Experiment& experiment : command.experiments()) command.require_jobs(experiment);
  runner.start();
  const SideRunner run_side = [&](const Experiment& side) {
    return was_interrupted() ? std::nullopt : std::optional(runner.run(side));
  };
  for (const Experiment& experiment : command.experiments()) {
    command.record([&] {
      RunResult result = command.observe(
          experiment, runner.is_live() ? LinkCapture::Clock::kLive : LinkCapture::Clock::kVirtual, {},
          [&](FabricOptions options) { return runner.run(experiment, std::move(options)); });
      add_side_runs(result, experiment, run_side);
      return result;
    });
    if (was_interrupted()) break;
  }
  return command.report();
}

}  // namespace sluice
