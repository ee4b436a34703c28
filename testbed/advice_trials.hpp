// Advice is held against the whole scenario before it is offered, and where that is cheap or asked for, run.
#pragma once

#include "testbed/side_runs.hpp"

namespace sluice {

enum class Trying {
  kNone,
  kIfShort,  ///< a run that is over in a fraction of a second
  kAlways,   ///< and the findings keep the trials
};

/// The run's own variant, with these assignments on top of all others. Throws InputError.
using Reloader = std::function<Experiment(const std::vector<std::string>&)>;

/// Leaves on offer only advice that the scenario accepts, and that helped if it was run.
void review_advice(RunResult& result, const Experiment& experiment, Trying trying, const Reloader& reload,
                   const SideRunner& run);

}  // namespace sluice
