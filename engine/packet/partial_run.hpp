#pragma once

#include "model/run_record.hpp"

namespace sluice {

/// Runs only these nodes on the virtual clock, until their ranks have ended or `limit` has come. They are in
/// order. What they send to any other node is lost. Throws RunError.
RunRecord run_part(const Experiment& experiment, const std::vector<NodeId>& nodes, Time limit);

}  // namespace sluice
