#pragma once

#include "testbed/report/results.hpp"

namespace sluice {

/// Why the run took as long as it did, the most costly cause first. `result` has all its other figures.
std::vector<Finding> find_causes(const Fabric& fabric, const RunResult& result, Time stopped_at);

}  // namespace sluice
