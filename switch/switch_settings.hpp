#pragma once

#include <vector>

#include "core/settings.hpp"
#include "switch/buffer_plan.hpp"
#include "switch/ecn.hpp"
#include "switch/forwarder.hpp"
#include "switch/watchdog.hpp"
#include "wire/scheduler_settings.hpp"

namespace sluice {

/// What thresholds that go by the bandwidth-delay product are worked out from.
struct FabricScale {
  Time base_rtt = 12us;
  Bytes largest_frame = 0;

  /// With less than a few frames, a queue could not even hold a burst from each neighbour.
  [[nodiscard]] Bytes bdp(Rate rate) const { return std::max(rate.bytes_in(base_rtt), 8 * largest_frame); }
};

/// The [switch] section of a scenario.
struct SwitchSettings {
  BufferSettings buffer;
  EcnSettings ecn;
  SchedulerSettings scheduler;
  WatchdogSettings watchdog;
  Balance balance = Balance::kEcmp;
  Time flowlet_gap = 100us;
  bool trim = false;
  std::optional<Bytes> queue_limit;
  Time latency{};
  Trust trust = Trust::kDscp;
  std::vector<std::vector<int>> dscp_map;
  FabricScale scale;  ///< not a setting: it follows from the jobs

  void declare(Settings& settings);
  [[nodiscard]] Classifier classifier() const;
  /// A trimmed packet changes its class, and so would leave the lane that it was credited to.
  [[nodiscard]] bool does_trim() const { return trim && !buffer.uses_credits(); }
  [[nodiscard]] EcnProfile ecn_for(Rate rate) const { return ecn.profile_for(rate, scale.bdp(rate)); }
  [[nodiscard]] Bytes queue_limit_for(Rate rate) const {
    return queue_limit.value_or(does_trim() ? scale.bdp(rate) : kTiB);
  }
};

}  // namespace sluice
