// Forwarding in two steps: from the destination to its edge switch, and from that to a group of ports.
#pragma once

#include <algorithm>
#include <memory>
#include <set>
#include <vector>

#include "wire/format/address.hpp"

namespace sluice {

/// Where a host is plugged in.
struct Attachment {
  std::uint32_t edge;
  PortId port;
};

/// By host. All switches share one.
using HostDirectory = std::vector<Attachment>;

/// See Route in cc/switch_algorithm.hpp.
struct RouteWeights {
  std::vector<double> capacities_bps;
  std::uint16_t paths = 0;

  bool operator==(const RouteWeights&) const = default;
};

/// One switch's shortest paths. Edges that are reached through the same ports share a group.
struct RouteTable {
  std::vector<std::vector<PortId>> groups;
  std::vector<std::uint32_t> group_of_edge;
  std::vector<PortId> flood_ports{};    ///< to its hosts, and along one tree that spans the switches
  std::vector<RouteWeights> weights{};  ///< by edge, if some algorithm reads them

  [[nodiscard]] const std::vector<PortId>& ports_towards(std::uint32_t edge) const {
    return groups[group_of_edge[edge]];
  }

  [[nodiscard]] bool has_choice() const {
    return std::ranges::any_of(groups, [](const std::vector<PortId>& group) { return group.size() > 1; });
  }

  /// What a switch does by itself, until new routes come. A group with no port left stays as it is.
  [[nodiscard]] RouteTable without(const std::set<PortId>& dead) const {
    RouteTable left = *this;
    const auto is_dead = [&](PortId port) { return dead.contains(port); };
    for (std::vector<PortId>& group : left.groups) {
      if (!std::ranges::all_of(group, is_dead)) std::erase_if(group, is_dead);
    }
    for (std::uint32_t edge = 0; edge < weights.size(); ++edge) {
      const std::vector<PortId>& all = ports_towards(edge);
      if (left.ports_towards(edge).size() == all.size()) continue;
      left.weights[edge].capacities_bps.clear();
      for (std::size_t index = 0; index < all.size(); ++index) {
        if (!is_dead(all[index]))
          left.weights[edge].capacities_bps.push_back(weights[edge].capacities_bps[index]);
      }
    }
    return left;
  }

  bool operator==(const RouteTable&) const = default;
};

}  // namespace sluice
