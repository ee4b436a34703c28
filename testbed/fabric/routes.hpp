// All shortest paths, by hop count.
#pragma once

#include <memory>
#include <vector>

#include "switch/forwarder.hpp"
#include "testbed/fabric/topology.hpp"

namespace sluice {

/// The switches that have hosts, and where each host is. It does not change with the links' state.
struct Edges {
  std::vector<NodeId> switches;             ///< by edge
  std::vector<std::uint32_t> edge_of_node;  ///< kNotAnEdge for all others
  std::vector<std::shared_ptr<const HostDirectory>> planes;

  [[nodiscard]] const Attachment& of(HostId host, PortId plane = 0) const { return (*planes[plane])[host]; }
};

/// Every host must have a link.
Edges find_edges(const Topology& topology);

/// By node; null for hosts.
using Routes = std::vector<std::shared_ptr<const RouteTable>>;

/// The port at each switch on the way to a host. The choices follow the digits of `path`, so consecutive
/// numbers spread evenly. It stops when `ports` is full, and returns the part that it filled.
std::span<PortId> trace_path(const Topology& topology, const Edges& edges, const Routes& routes, LinkEnd from,
                             HostId to, std::uint32_t path, std::span<PortId> ports);

/// `is_down` is by link.
Routes compute_routes(const Topology& topology, const Edges& edges, const std::vector<bool>& is_down);

}  // namespace sluice
