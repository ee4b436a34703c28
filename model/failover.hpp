#pragma once

#include "model/experiment.hpp"

namespace sluice {

/// In time order: the routes that a run starts with, and those that its events bring after
/// topology.reroute_delay.
std::vector<RouteChange> planned_routes(const Experiment& experiment);

/// The routes that switches really follow: those that they were given, less their own dead ports.
std::vector<RouteChange> with_failover(const Experiment& experiment, const std::vector<RouteChange>& given);

}  // namespace sluice
