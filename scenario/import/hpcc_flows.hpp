// The flow file of the HPCC ns-3 simulator: a count, and so many rows.
#pragma once

#include "scenario/import/hpcc_topology.hpp"

namespace sluice {

/// Experiments start at this time, by convention.
inline constexpr Time kHpccEpoch = 2s;

struct HpccFlows {
  std::vector<ScenarioDraft::Flow> flows;
  int priority = 3;
  Time epoch{};  ///< what was taken off their starts

  /// Throws InputError.
  static HpccFlows read(const std::string& path, const HpccNetwork& network, ImportReport& report);
};

}  // namespace sluice
