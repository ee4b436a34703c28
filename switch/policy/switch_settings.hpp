#pragma once

#include <vector>

#include "core/settings.hpp"
#include "switch/policy/balancer.hpp"
#include "switch/policy/buffer_plan.hpp"
#include "switch/policy/ecn.hpp"
#include "switch/policy/watchdog_settings.hpp"
#include "wire/port/scheduler_settings.hpp"

namespace sluice {

/// The [switch] section of a scenario.
struct SwitchSettings {
  BufferSettings buffer;
  EcnSettings ecn;
  SchedulerSettings scheduler;
  WatchdogSettings watchdog;
  Chosen<BalancerKind> balance{"ecmp"};
  Time flowlet_gap = 100us;
  bool trim = false;
  double trim_share = 0.1;
  std::optional<Bytes> queue_limit;
  Time latency{};
  Trust trust = Trust::kDscp;
  std::vector<std::vector<int>> dscp_map;

  void declare(Settings& settings);
  [[nodiscard]] Classifier classifier() const;
  /// A trimmed packet changes its class, and so would leave the lane that it was credited to.
  [[nodiscard]] bool does_trim() const { return trim && !buffer.uses_credits(); }
  [[nodiscard]] Bytes queue_limit_for(Rate rate, const PortScale& scale) const {
    return queue_limit.value_or(does_trim() ? scale.bdp(rate) : kTiB);
  }
};

}  // namespace sluice
