#pragma once

#include "model/experiment.hpp"

namespace sluice {

/// What each engine would take for an experiment, in seconds on one core of the machine in
/// docs/performance.md.
struct Outlook {
  /// Of a run that is shorter in both engines, it does not find out whether the flow engine takes it.
  static constexpr double kLong = 10;

  double packets = 0;  ///< of data, through the fabric; this and the next are 0 if the flow engine is chosen
  double in_packets = 0;
  std::optional<double> in_flows;  ///< nothing if the flow engine would refuse it at once
};

Outlook outlook_for(const Experiment& experiment);

}  // namespace sluice
