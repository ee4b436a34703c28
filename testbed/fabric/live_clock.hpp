#pragma once

#include "testbed/fabric/live_lcore.hpp"
#include "testbed/fabric/referee.hpp"

namespace sluice {

inline constexpr std::size_t kLiveLcores = 2;

struct LiveClockOptions {
  double dilation = 1;  ///< wall-clock time for each unit of fabric time
  ProgressObserver observer{};
  /// Runs on the first lcore, between batches, every 100 us. It returns whether it touched the nodes.
  std::function<bool(Time now)> errands{};
};

struct LiveOutcome {
  Outcome outcome;
  LiveTiming timing;
};

/// For the Fabric of a live run: the wall-clock floor under timeouts, in fabric time.
Time shortest_live_timeout(const Experiment& experiment, double dilation);

/// Runs each on a worker lcore of its own, by the TSC. The first has all the hosts that this process runs.
LiveOutcome run_lcores(Fabric& fabric, std::vector<LiveLcore*> lcores, const LiveClockOptions& options);

/// Runs the hosts on one worker lcore and the switches on another, by the TSC. EAL must have kLiveLcores
/// workers.
LiveOutcome run_on_live_clock(Fabric& fabric, const LiveClockOptions& options);

}  // namespace sluice
