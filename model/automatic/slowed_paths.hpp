#pragma once

#include "model/automatic/expected_load.hpp"

namespace sluice {

/// Tells the table when events slow a link of each of its paths, in any plane.
void add_slowdowns(PathTable& table, const Experiment& experiment, PathStages& stages, const LaneLoad& load);

}  // namespace sluice
