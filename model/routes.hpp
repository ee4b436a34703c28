// All shortest paths, by hop count, among those that the scenario's [[route]]s leave.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "core/settings.hpp"
#include "model/topology.hpp"
#include "switch/policy/route_table.hpp"

namespace sluice {

/// The switches that have hosts, and where each host is. It does not change with the links' state.
struct Edges {
  std::vector<NodeId> switches;             ///< by edge
  std::vector<std::uint32_t> edge_of_node;  ///< kNotAnEdge for all others
  std::vector<std::shared_ptr<const HostDirectory>> planes;
  /// By edge and then by switch: the only ports that it may use towards that edge.
  std::map<std::uint32_t, std::map<NodeId, std::vector<PortId>>> pins{};

  [[nodiscard]] const Attachment& of(HostId host, PortId plane = 0) const { return (*planes[plane])[host]; }
};

/// Every host must have a link.
Edges find_edges(const Topology& topology);

/// One [[route]] of a scenario.
struct RouteSettings {
  std::string at;
  std::vector<std::string> to;
  std::vector<std::string> via;

  void declare(Settings& settings);
  /// Both throw SettingError. The second is for when all have been added.
  void add_to(Edges& edges, const Topology& topology) const;
  void require_way(const Edges& edges, const Topology& topology) const;
};

/// The ways from every switch to one edge at a time.
class PathFinder {
 public:
  static constexpr LinkId kNoLink = ~LinkId{0};

  struct Neighbour {
    NodeId node;
    PortId port;
    PortId port_back;
    LinkId link;
  };

  /// `is_down` is by link.
  PathFinder(const Topology& topology, const Edges& edges, const std::vector<bool>& is_down);

  /// A pinned switch whose pin leads nowhere takes any way that there is.
  void aim_at(std::uint32_t edge, LinkId also_down = kNoLink);

  [[nodiscard]] std::uint32_t hops(NodeId node) const { return hops_[node - first_]; }
  [[nodiscard]] bool reaches(NodeId node) const { return hops(node) != kUnreached; }
  [[nodiscard]] bool keeps_pin(NodeId node) const { return pin_of_[node - first_] != nullptr; }
  /// The switches that reach it, the nearest first.
  [[nodiscard]] const std::vector<NodeId>& nearest_first() const { return reached_; }
  /// The switches next to it, over links that are up.
  [[nodiscard]] const std::vector<Neighbour>& neighbours(NodeId node) const { return graph_[node - first_]; }

  template <class Visitor>
  void for_each_next_hop(NodeId node, Visitor visit) const {
    const std::uint32_t own = hops(node);
    for (const Neighbour& neighbour : neighbours(node)) {
      if (hops(neighbour.node) + 1 == own && may_use(node, neighbour.port, neighbour.link)) visit(neighbour);
    }
  }

 private:
  static constexpr std::uint32_t kUnreached = 1U << 30U;

  [[nodiscard]] bool may_use(NodeId node, PortId port, LinkId link) const {
    const std::vector<PortId>* const pin = pin_of_[node - first_];
    return link != also_down_ && (pin == nullptr || std::ranges::count(*pin, port) > 0);
  }
  void search(NodeId target);

  const Edges& edges_;
  NodeId first_;
  LinkId also_down_ = kNoLink;
  // By switch.
  std::vector<std::vector<Neighbour>> graph_;
  std::vector<const std::vector<PortId>*> pin_of_;
  std::vector<std::uint32_t> hops_;
  std::vector<NodeId> reached_;
};

/// By node; null for hosts.
using Routes = std::vector<std::shared_ptr<const RouteTable>>;

struct RouteChange {
  Time at;
  std::shared_ptr<const Routes> routes;
  Time cause_at{};  ///< as of a LinkEvent
};

/// The port at each switch on the way to a host. The choices follow the digits of `path`, so consecutive
/// numbers spread evenly. It stops when `ports` is full, and returns the part that it filled.
std::span<PortId> trace_path(const Topology& topology, const Edges& edges, const Routes& routes, LinkEnd from,
                             HostId to, std::uint32_t path, std::span<PortId> ports);

/// `is_down` is by link.
Routes compute_routes(const Topology& topology, const Edges& edges, const std::vector<bool>& is_down);

}  // namespace sluice
