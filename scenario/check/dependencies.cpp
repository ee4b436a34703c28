// Cyclic buffer dependencies, after Dally and Seitz (1987). A channel is one direction of a link between two
// switches. It depends on each channel that some route takes next, and only a cycle of those can deadlock.
#include <fmt/format.h>

#include <set>

#include "core/quantity.hpp"
#include "scenario/check/inspection.hpp"

namespace sluice {
namespace {

using Channel = std::uint32_t;
using Dependency = std::pair<Channel, Channel>;
using Neighbour = PathFinder::Neighbour;

class DependencyGraph {
 public:
  explicit DependencyGraph(const Topology& topology)
      : topology_(topology), next_(2 * topology.links().size()), is_next_(next_.size()) {}

  static Channel channel(NodeId from, const Neighbour& hop) {
    return 2 * hop.link + (from < hop.node ? 0 : 1);
  }

  [[nodiscard]] bool has(Channel from, const Neighbour& hop) const {
    return !is_next_[from].empty() && is_next_[from][hop.port] != 0;
  }

  void add(Channel from, NodeId at, const Neighbour& hop) {
    if (has(from, hop)) return;
    is_next_[from].resize(topology_.port_count(at));
    is_next_[from][hop.port] = 1;
    next_[from].push_back(channel(at, hop));
  }

  /// The names of its ports, with `more` dependencies and without a link. Empty if there is no cycle.
  std::vector<std::string> cycle(const std::vector<Dependency>& more = {},
                                 LinkId without = PathFinder::kNoLink) {
    for (const Dependency& each : more) next_[each.first].push_back(each.second);
    std::vector<std::string> names;
    for (const Channel each : search(without)) {
      const auto& ends = topology_.links()[each / 2].ends;
      names.push_back(topology_.name_of(ends[(ends[0].node < ends[1].node) == (each % 2 == 0) ? 0 : 1]));
    }
    for (const Dependency& each : more) next_[each.first].pop_back();
    return names;
  }

 private:
  enum class Mark : std::uint8_t { kNew, kOnPath, kDone };

  [[nodiscard]] std::vector<Channel> search(LinkId without) const {
    std::vector<Mark> marks(next_.size());
    std::vector<std::uint32_t> tried(next_.size());
    std::vector<Channel> path;
    const auto enter = [&](Channel each) {
      if (marks[each] != Mark::kNew || each / 2 == without) return;
      marks[each] = Mark::kOnPath;
      path.push_back(each);
    };
    for (Channel root = 0; root < next_.size(); ++root) {
      for (enter(root); !path.empty();) {
        const Channel last = path.back();
        if (tried[last] == next_[last].size()) {
          marks[last] = Mark::kDone;
          path.pop_back();
          continue;
        }
        const Channel next = next_[last][tried[last]++];
        if (marks[next] == Mark::kOnPath) return {std::ranges::find(path, next), path.end()};
        enter(next);
      }
    }
    return {};
  }

  const Topology& topology_;
  std::vector<std::vector<Channel>> next_;
  std::vector<std::vector<std::uint8_t>> is_next_;  // by the port of the switch that the channel leads to
};

/// Follows the routes from every edge to one.
class RouteWalker {
 public:
  RouteWalker(const Experiment& experiment, const std::vector<bool>& is_down)
      : edges_(experiment.edges),
        finder_(experiment.topology, edges_, is_down),
        arrivals_(experiment.topology.node_count()) {}

  [[nodiscard]] const PathFinder& finder() const { return finder_; }

  /// Calls visit(switch, channels into it, hops out of it) for each switch that some frame passes.
  template <class Visitor>
  void walk(std::uint32_t edge, LinkId also_down, Visitor visit) {
    finder_.aim_at(edge, also_down);
    const std::vector<NodeId>& order = finder_.nearest_first();
    std::for_each(order.rbegin(), order.rend(), [&](NodeId node) {
      if (arrivals_[node].empty() && edges_.edge_of_node[node] == kNotAnEdge) return;
      hops_.clear();
      finder_.for_each_next_hop(node, [&](const Neighbour& hop) {
        hops_.push_back(hop);
        arrivals_[hop.node].push_back(DependencyGraph::channel(node, hop));
      });
      visit(node, arrivals_[node], hops_);
      arrivals_[node].clear();
    });
  }

  template <class Visitor>
  void for_each_dependency(std::uint32_t edge, LinkId also_down, Visitor visit) {
    walk(edge, also_down,
         [&](NodeId node, const std::vector<Channel>& arrivals, const std::vector<Neighbour>& hops) {
           for (const Channel from : arrivals) {
             for (const Neighbour& hop : hops) visit(from, node, hop);
           }
         });
  }

 private:
  const Edges& edges_;
  PathFinder finder_;
  std::vector<std::vector<Channel>> arrivals_;
  std::vector<Neighbour> hops_;
};

DependencyGraph graph_of(const Experiment& experiment, const std::vector<bool>& is_down) {
  DependencyGraph graph(experiment.topology);
  RouteWalker walker(experiment, is_down);
  for (std::uint32_t edge = 0; edge < experiment.edges.switches.size(); ++edge)
    walker.for_each_dependency(edge, PathFinder::kNoLink, [&](Channel from, NodeId at, const Neighbour& hop) {
      graph.add(from, at, hop);
    });
  return graph;
}

/// By link, the edges towards which it is some switch's only way. Any other failure just takes routes away.
std::map<LinkId, std::vector<std::uint32_t>> sole_ways(const Experiment& experiment, RouteWalker& walker) {
  std::map<LinkId, std::vector<std::uint32_t>> ways;
  for (std::uint32_t edge = 0; edge < experiment.edges.switches.size(); ++edge) {
    walker.walk(edge, PathFinder::kNoLink,
                [&](NodeId, const std::vector<Channel>&, const std::vector<Neighbour>& hops) {
                  if (hops.size() == 1) ways[hops[0].link].push_back(edge);
                });
  }
  return ways;
}

std::string link_name(const Topology& topology, LinkId link) {
  return topology.name_of(topology.links()[link].ends[0]);
}

bool report_cycle(const std::vector<std::string>& cycle, const std::string& when, Inspection& inspection) {
  if (!cycle.empty()) {
    inspection.add(
        "deadlock", Safety::kUnsafe,
        fmt::format("{}, the buffers of {} depend on each other in a cycle.", when, fmt::join(cycle, ", ")));
  }
  return !cycle.empty();
}

bool finds_cycle_after_any_failure(const Experiment& experiment, DependencyGraph& usual,
                                   Inspection& inspection) {
  std::vector<bool> is_down(experiment.topology.links().size());
  RouteWalker walker(experiment, is_down);
  for (const auto& [link, edges] : sole_ways(experiment, walker)) {
    const auto& ends = experiment.topology.links()[link].ends;
    std::vector<Dependency> added;
    for (const std::uint32_t edge : edges) {
      walker.for_each_dependency(edge, link, [&](Channel from, NodeId at, const Neighbour& hop) {
        if (!usual.has(from, hop)) added.emplace_back(from, DependencyGraph::channel(at, hop));
      });
      // It has cut the fabric in two, and so there are no detours.
      if (walker.finder().reaches(ends[0].node) != walker.finder().reaches(ends[1].node) &&
          experiment.edges.pins.empty())
        break;
    }
    if (added.empty() || usual.cycle(added, link).empty()) continue;
    // That graph still had routes that the failure ends.
    is_down[link] = true;
    if (report_cycle(graph_of(experiment, is_down).cycle(),
                     fmt::format("if the link {} fails", link_name(experiment.topology, link)), inspection))
      return true;
    is_down[link] = false;
  }
  return false;
}

bool finds_cycle_after_events(const Experiment& experiment, Inspection& inspection) {
  std::vector<bool> is_down(experiment.topology.links().size());
  std::set<std::vector<bool>> seen{is_down};
  for (auto event = experiment.events.begin(); event != experiment.events.end(); ++event) {
    if (event->change.up) is_down[event->link] = !*event->change.up;
    const bool is_last_of_instant = event + 1 == experiment.events.end() || (event + 1)->at != event->at;
    if (is_last_of_instant && seen.insert(is_down).second &&
        report_cycle(graph_of(experiment, is_down).cycle(), "after the failures at " + format_time(event->at),
                     inspection))
      return true;
  }
  return false;
}

}  // namespace

void inspect_dependencies(const Experiment& experiment, Inspection& inspection) {
  const auto has_flow_control = [](const auto& settings) {
    return settings && settings->buffer.lossless_mask() != 0;
  };
  if (std::ranges::none_of(experiment.switches, has_flow_control))
    return inspection.add("deadlock", Safety::kOk, "no priority is lossless, so nothing waits for a buffer.");
  DependencyGraph usual = graph_of(experiment, std::vector<bool>(experiment.topology.links().size()));
  if (report_cycle(usual.cycle(), "with every link up", inspection) ||
      finds_cycle_after_events(experiment, inspection) ||
      finds_cycle_after_any_failure(experiment, usual, inspection))
    return;
  const std::size_t links = experiment.topology.links().size() -
                            std::size_t{experiment.topology.host_count()} * experiment.topology.plane_count();
  inspection.add("deadlock", Safety::kOk,
                 links == 0 ? "no link joins two switches, so no buffers depend on each other."
                            : fmt::format("the routes have no cycle of buffers, nor after the failure of any "
                                          "one of the {} links between switches.",
                                          links));
}

}  // namespace sluice
