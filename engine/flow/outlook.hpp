#pragma once

#include "model/experiment.hpp"

namespace sluice {

/// What each engine would take for an experiment, in seconds on one core of the machine in
/// docs/performance.md.
struct Outlook {
  double in_packets = 0;
  std::optional<double> in_flows;  ///< nothing if the flow engine would refuse it at once
};

Outlook outlook_for(const Experiment& experiment);

}  // namespace sluice
