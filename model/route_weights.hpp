#pragma once

#include "model/experiment.hpp"

namespace sluice {

/// Whether any switch has an algorithm that reads RouteTable::weights.
bool weighs_routes(const Experiment& experiment);

/// The same routes, with weights for the links' rates at that time.
Routes with_weights(const Experiment& experiment, const Routes& routes, Time at);

/// The same for each change, which comes a reroute's delay after its events.
void add_weights(const Experiment& experiment, std::vector<RouteChange>& changes);

}  // namespace sluice
