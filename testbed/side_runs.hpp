// Figures that take further runs: each job alone, and a job on fewer hosts.
#pragma once

#include "analysis/results.hpp"

namespace sluice {

/// Nothing once the user has interrupted.
using SideRunner = std::function<std::optional<RunResult>(const Experiment&)>;

/// Adds whichever of them the experiment asks for. A side run that does not complete makes this one's status
/// its own.
void add_side_runs(RunResult& result, const Experiment& experiment, const SideRunner& run);

}  // namespace sluice
