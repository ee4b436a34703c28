#pragma once

#include <memory>
#include <vector>

#include "switch/switch.hpp"
#include "testbed/fabric/experiment.hpp"
#include "traffic-gen/host.hpp"

namespace sluice {

/// The nodes of one run, ready for either clock. EAL must be running, and the experiment must outlive it.
class Fabric {
 public:
  /// No retransmission timeout will be shorter than `shortest_timeout`.
  explicit Fabric(const Experiment& experiment, Time shortest_timeout = {});

  [[nodiscard]] const Experiment& experiment() const { return experiment_; }
  [[nodiscard]] FramePools& pools() { return pools_; }
  [[nodiscard]] Time shortest_timeout() const { return shortest_timeout_; }

  [[nodiscard]] Node& node(NodeId node) const;
  [[nodiscard]] const Host& host(HostId host) const { return *hosts_[host]; }
  [[nodiscard]] const Switch& switch_at(NodeId node) const { return *switches_[node - hosts_.size()]; }

  /// By rank.
  [[nodiscard]] const std::vector<const RankRunner*>& ranks_of(std::size_t job) const { return ranks_[job]; }

 private:
  const Experiment& experiment_;
  Time shortest_timeout_;
  FramePools pools_;  // before the nodes, which hold its frames
  std::vector<std::unique_ptr<Host>> hosts_;
  std::vector<std::unique_ptr<Switch>> switches_;
  std::vector<std::vector<const RankRunner*>> ranks_;
};

}  // namespace sluice
