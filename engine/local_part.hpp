#pragma once

#include "model/experiment.hpp"

namespace sluice {

/// Which part of an experiment a process runs. By default, all of it.
struct LocalPart {
  /// The rest is beyond real ports. This process has `hosts`, or the switches if that is empty.
  bool on_real_ports = false;
  std::vector<HostId> hosts{};  ///< in order
  bool has_rendezvous = false;  ///< that tells it when the other processes start and end
  Time shortest_timeout{};      ///< under every retransmission timeout; 0 only on the virtual clock
  std::vector<NodeId> only{};   ///< in order; if there are any, the other nodes do not run at all

  [[nodiscard]] bool has(const Topology& topology, NodeId node) const {
    if (!on_real_ports) return only.empty() || std::ranges::binary_search(only, node);
    return hosts.empty() ? !topology.is_host(node) : std::ranges::binary_search(hosts, node);
  }

  [[nodiscard]] std::size_t ranks_of(const Job& job) const {
    if (!on_real_ports) return job.hosts.size();
    return static_cast<std::size_t>(std::ranges::count_if(
        job.hosts, [this](HostId host) { return std::ranges::binary_search(hosts, host); }));
  }
};

}  // namespace sluice
