#include <spdlog/spdlog.h>

#include "analysis/side_runs.hpp"
#include "testbed/cli/runner.hpp"

namespace sluice {

int run_command(RunArguments arguments) {
  const MpiPlace place = MpiPlace::from_environment();
  if (place.rank > 0) spdlog::set_level(spdlog::level::err);
  FabricRunner runner(arguments, place);
  arguments.writes_files = runner.is_first();
  arguments.processes = place.size;
  ScenarioCommand command(arguments);
  return run_and_report(command, runner);
}

int run_and_report(ScenarioCommand& command, FabricRunner& runner) {
  for (const Experiment& experiment : command.experiments()) command.require_jobs(experiment);
  runner.start();
  runner.require_same(command.resolved());
  const SideRunner run_side = [&](const Experiment& side) {
    return runner.must_stop() ? std::nullopt : std::optional(runner.run(side));
  };
  for (const Experiment& experiment : command.experiments()) {
    RunResult& recorded = command.record([&] {
      RunResult result = command.observe(
          experiment, runner.is_live() ? LinkCapture::Clock::kLive : LinkCapture::Clock::kVirtual, {},
          [&](FabricOptions options) { return runner.run(experiment, std::move(options)); });
      add_side_runs(result, experiment, run_side);
      return result;
    });
    const Reloader reload = [&](const std::vector<std::string>& more) {
      return command.reload(experiment.variant, more);
    };
    review_advice(recorded, experiment, runner.trying(), reload,
                  [&](const Experiment& changed) { return runner.run_trial(changed); });
    for (Finding& finding : recorded.findings)
      finding.variant = command.experiments().size() > 1 ? experiment.variant : "";
    if (runner.must_stop()) break;
  }
  const int status = runner.is_first() ? command.report() : kExitFinished;
  (void)std::fflush(stdout);  // mpirun may end this rank as soon as it has left MPI
  return status;
}

}  // namespace sluice
