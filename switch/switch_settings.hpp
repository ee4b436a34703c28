#pragma once

#include <vector>

#include "core/settings.hpp"
#include "switch/ecn.hpp"
#include "switch/forwarder.hpp"
#include "switch/shared_buffer.hpp"
#include "wire/scheduler.hpp"

namespace sluice {

/// The [switch] section of a scenario.
struct SwitchSettings {
  BufferSettings buffer;
  EcnSettings ecn;
  SchedulerSettings scheduler;
  Balance balance = Balance::kEcmp;
  Time latency{};
  Trust trust = Trust::kDscp;
  std::vector<std::vector<int>> dscp_map;

  void declare(Settings& settings);
  [[nodiscard]] Classifier classifier() const;
};

}  // namespace sluice
