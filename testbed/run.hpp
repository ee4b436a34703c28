// Sluice as a library: load() a scenario (load.hpp), and run() each of its experiments.
#pragma once

#include "engine/engine.hpp"
#include "testbed/advice_trials.hpp"

namespace sluice {

struct RunOptions {
  Engine* engine = nullptr;      ///< for packets; the virtual clock on one core, if none is given
  Observer* observer = nullptr;  ///< of every run but the short trials of advice
  Recording recording{};
  bool adds_side_runs = true;  ///< those that run.alone and a job's scaling ask for; they need a whole fabric

  /// With it, only advice that the scenario accepts is offered, and `trying` says which is run first.
  Reloader reload{};
  Trying trying = Trying::kIfShort;
};

/// Runs an experiment and works out its results. It prints nothing, and leaves Ctrl-C to the caller. Of the
/// processes that share an engine, only the first gets figures. DPDK starts once, so the first engine that
/// needs lcores fixes their number. Throws InputError or RunError if the jobs cannot start.
RunResult run(const Experiment& experiment, const RunOptions& options = {});

}  // namespace sluice
