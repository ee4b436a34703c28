#include "testbed/run.hpp"

#include <ctime>

#include "engine/flow/flow_engine.hpp"
#include "engine/packet/virtual_engine.hpp"

namespace sluice {
namespace {

/// It passes on only the wish to stop.
class QuietObserver final : public Observer {
 public:
  explicit QuietObserver(Observer& outer) : outer_(outer) {}
  bool wants_to_stop() override { return outer_.wants_to_stop(); }

 private:
  Observer& outer_;
};

RunResult run_once(const Experiment& experiment, Engine& engine, Observer& observer,
                   const Recording& recording = {}) {
  const auto tell_of_end = [](Observer* listener) { listener->on_end(); };
  const std::unique_ptr<Observer, decltype(tell_of_end)> ending(&observer, tell_of_end);
  const RunRecord record = experiment.run.engine == EngineKind::kFlow
                               ? FlowEngine().run(experiment, recording, observer)
                               : engine.run(experiment, recording, observer);
  if (engine.is_first_process()) return analyse(experiment, record);

  // This is enough to make the same side runs from.
  RunResult result;
  for (const Job& job : experiment.jobs) result.jobs.emplace_back().ranks = job.hosts.size();
  return result;
}

/// Trials that were not asked for are made silently, in this process alone.
std::optional<RunResult> run_trial(const Experiment& experiment, Trying trying, Engine& engine,
                                   Observer& observer) {
  if (observer.wants_to_stop()) return std::nullopt;
  VirtualEngine own_engine;
  QuietObserver quiet(observer);
  RunResult result = trying == Trying::kAlways ? run_once(experiment, engine, observer)
                                               : run_once(experiment, own_engine, quiet);
  return observer.wants_to_stop() ? std::nullopt : std::optional(std::move(result));
}

}  // namespace

RunResult run(const Experiment& experiment, const RunOptions& options) {
  std::optional<VirtualEngine> usual_engine;
  Engine& engine = options.engine != nullptr ? *options.engine : usual_engine.emplace();
  Observer nobody;
  Observer& observer = options.observer != nullptr ? *options.observer : nobody;

  const auto* const on_virtual_clock = dynamic_cast<const VirtualEngine*>(&engine);
  if (experiment.run.engine == EngineKind::kFlow &&
      (on_virtual_clock == nullptr || on_virtual_clock->has_peers()))
    throw InputError(
        "the flow engine runs on the virtual clock in one process, so not with --live, --dilate or mpirun");

  const auto wall_start = std::chrono::steady_clock::now();
  const std::clock_t cpu_start = std::clock();
  RunResult result = run_once(experiment, engine, observer, options.recording);
  if (options.adds_side_runs && result.has_figures()) {
    add_side_runs(result, experiment, [&](const Experiment& side) {
      return engine.holds_in_any_process(observer.wants_to_stop())
                 ? std::nullopt
                 : std::optional(run_once(side, engine, observer));
    });
  }
  result.cost = {std::chrono::duration<double>(std::chrono::steady_clock::now() - wall_start).count(),
                 static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC};

  if (options.reload) {
    review_advice(result, experiment, options.trying, options.reload, [&](const Experiment& changed) {
      return run_trial(changed, options.trying, engine, observer);
    });
  }
  return result;
}

}  // namespace sluice
