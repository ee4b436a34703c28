#include "testbed/fabric/routes.hpp"

#include <map>

namespace sluice {
namespace {

constexpr std::uint32_t kUnreached = ~std::uint32_t{0};

struct Neighbour {
  std::uint32_t index;  // among the switches
  PortId port;
};

using SwitchGraph = std::vector<std::vector<Neighbour>>;

SwitchGraph switch_graph(const Topology& topology, const std::vector<bool>& is_down) {
  SwitchGraph graph;
  for (NodeId node = topology.host_count(); node < topology.node_count(); ++node) {
    std::vector<Neighbour>& neighbours = graph.emplace_back();
    for (PortId port = 0; port < topology.port_count(node); ++port) {
      const NodeId peer = topology.peer_of({node, port}).node;
      if (topology.is_host(peer) || is_down[topology.links_of(node)[port]]) continue;
      neighbours.push_back({peer - topology.host_count(), port});
    }
  }
  return graph;
}

std::vector<std::uint32_t> hops_to(const SwitchGraph& graph, std::uint32_t target) {
  std::vector<std::uint32_t> hops(graph.size(), kUnreached);
  std::vector<std::uint32_t> reached{target};
  hops[target] = 0;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (const Neighbour& neighbour : graph[reached[next]]) {
      if (hops[neighbour.index] != kUnreached) continue;
      hops[neighbour.index] = hops[reached[next]] + 1;
      reached.push_back(neighbour.index);
    }
  }
  return hops;
}

/// By switch: its hosts' ports, and its links in a breadth-first tree of each part that hangs together.
std::vector<std::vector<PortId>> flood_ports(const Topology& topology, const SwitchGraph& graph) {
  std::vector<std::vector<PortId>> ports(graph.size());
  for (HostId host = 0; host < topology.host_count(); ++host) {
    const LinkEnd plug = topology.peer_of({host, 0});
    ports[plug.node - topology.host_count()].push_back(plug.port);
  }
  std::vector<bool> in_tree(graph.size());
  for (std::uint32_t root = 0; root < graph.size(); ++root) {
    if (in_tree[root]) continue;
    in_tree[root] = true;
    std::vector<std::uint32_t> reached{root};
    for (std::size_t next = 0; next < reached.size(); ++next) {
      const std::uint32_t parent = reached[next];
      for (const Neighbour& child : graph[parent]) {
        if (in_tree[child.index]) continue;
        in_tree[child.index] = true;
        reached.push_back(child.index);
        ports[parent].push_back(child.port);
        ports[child.index].push_back(topology.peer_of({parent + topology.host_count(), child.port}).port);
      }
    }
  }
  return ports;
}

class TableBuilder {
 public:
  /// In the order of the edges.
  void add_edge(const std::vector<PortId>& ports) {
    // Neighbouring edges mostly share a group, which saves the search.
    if (table_.groups.empty() || table_.groups[last_group_] != ports) {
      const auto [entry, is_new] =
          group_with_ports_.try_emplace(ports, static_cast<std::uint32_t>(table_.groups.size()));
      if (is_new) table_.groups.push_back(ports);
      last_group_ = entry->second;
    }
    table_.group_of_edge.push_back(last_group_);
  }

  std::shared_ptr<const RouteTable> finish(std::vector<PortId> flood) {
    table_.flood_ports = std::move(flood);
    return std::make_shared<const RouteTable>(std::move(table_));
  }

 private:
  RouteTable table_;
  std::map<std::vector<PortId>, std::uint32_t> group_with_ports_;
  std::uint32_t last_group_ = 0;
};

}  // namespace

Edges find_edges(const Topology& topology) {
  Edges edges{.switches = {}, .edge_of_node = std::vector(topology.node_count(), kNotAnEdge), .planes = {}};
  for (PortId plane = 0; plane < topology.plane_count(); ++plane) {
    HostDirectory hosts;
    for (HostId host = 0; host < topology.host_count(); ++host) {
      const LinkEnd plug = topology.peer_of({host, plane});
      if (edges.edge_of_node[plug.node] == kNotAnEdge) {
        edges.edge_of_node[plug.node] = static_cast<std::uint32_t>(edges.switches.size());
        edges.switches.push_back(plug.node);
      }
      hosts.push_back({edges.edge_of_node[plug.node], plug.port});
    }
    edges.planes.push_back(std::make_shared<const HostDirectory>(std::move(hosts)));
  }
  return edges;
}

std::span<PortId> trace_path(const Topology& topology, const Edges& edges, const Routes& routes, LinkEnd from,
                             HostId to, std::uint32_t path, std::span<PortId> ports) {
  const Attachment& target = edges.of(to, from.port);
  for (std::size_t count = 0; count < ports.size(); ++count) {
    const NodeId node = topology.peer_of(from).node;
    if (edges.edge_of_node[node] == target.edge) {
      ports[count] = target.port;
      return ports.first(count + 1);
    }
    const std::vector<PortId>& choices = routes[node]->ports_towards(target.edge);
    if (choices.empty()) return ports.first(count);
    const auto choice_count = static_cast<std::uint32_t>(choices.size());
    ports[count] = choices[path % choice_count];
    path /= choice_count;
    from = {node, ports[count]};
  }
  return ports;
}

Routes compute_routes(const Topology& topology, const Edges& edges, const std::vector<bool>& is_down) {
  const SwitchGraph graph = switch_graph(topology, is_down);
  std::vector<TableBuilder> builders(graph.size());
  std::vector<PortId> ports;
  for (const NodeId edge : edges.switches) {
    const std::vector<std::uint32_t> hops = hops_to(graph, edge - topology.host_count());
    for (std::size_t index = 0; index < graph.size(); ++index) {
      ports.clear();
      for (const Neighbour& neighbour : graph[index]) {
        if (hops[neighbour.index] < hops[index]) ports.push_back(neighbour.port);
      }
      builders[index].add_edge(ports);
    }
  }
  Routes routes(topology.host_count());
  auto flood = flood_ports(topology, graph);
  for (std::size_t index = 0; index < graph.size(); ++index)
    routes.push_back(builders[index].finish(std::move(flood[index])));
  return routes;
}

}  // namespace sluice
