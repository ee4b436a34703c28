#pragma once

#include "engine/engine.hpp"
#include "engine/live/live_lcore.hpp"
#include "engine/live/port_relay.hpp"

namespace sluice {

struct LiveClockOptions {
  double dilation = 1;  ///< wall-clock time for each unit of fabric time
  /// Called every 100 ms, off the lcores. Returning false interrupts the run.
  std::function<bool(const Progress&)> goes_on{};
  /// Runs on each lcore with nodes, between batches, every 100 us. It returns whether it touched the nodes.
  std::function<bool(std::size_t lcore, std::span<const NodeId> nodes, Time now)> commands{};
  /// Asked on the first lcore once all its work is done, until it agrees. Without it, the run ends then.
  std::function<bool()> may_finish{};
};

struct LiveOutcome {
  Outcome outcome;
  LiveTiming timing;
};

/// For the Fabric of a live run: the wall-clock floor under timeouts, in fabric time.
Time shortest_live_timeout(const Experiment& experiment, double dilation);

/// What the worker lcores do; each entry of either list takes one.
struct LcorePlan {
  std::vector<LiveLcore*> with_nodes;
  std::vector<std::vector<PortRelay*>> with_relays{};
};

/// Runs them by the TSC.
LiveOutcome run_lcores(Fabric& fabric, LcorePlan plan, const LiveClockOptions& options);

}  // namespace sluice
