#pragma once

#include "engine/packet/fabric.hpp"
#include "engine/run_monitor.hpp"

namespace sluice {

/// Takes the snapshots of some nodes for the RunMonitor. Only the lcore that runs those nodes may use it.
class ProgressReader {
 public:
  /// `nodes` must outlive it.
  ProgressReader(const Fabric& fabric, std::span<const NodeId> nodes);

  const ProgressSnapshot& read(Time now);

 private:
  void add_ends(HostId host, std::size_t place);

  const Fabric& fabric_;
  std::span<const NodeId> nodes_;
  ProgressSnapshot snapshot_;

  // So that it need only visit the ranks that have ended since the last time.
  std::vector<std::uint32_t> ranks_left_;                          // by job
  std::vector<std::size_t> ends_seen_;                             // by place among the nodes
  std::pair<std::size_t, std::size_t> first_failed_{SIZE_MAX, 0};  // those places, of a node and a rank
};

}  // namespace sluice
