#pragma once

#include "model/experiment.hpp"

namespace sluice {

/// The routes that switches really follow: those that they were given, less their own dead ports.
std::vector<RouteChange> with_failover(const Experiment& experiment, const std::vector<RouteChange>& given);

}  // namespace sluice
