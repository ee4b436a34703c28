#include "model/route_weights.hpp"

#include <numeric>

namespace sluice {
namespace {

/// Works back from each edge. Paths that meet again further on count a shared link more than once, which in a
/// Clos fabric changes no port's share.
class RouteWeigher {
 public:
  RouteWeigher(const Experiment& experiment, const Routes& routes, Time at)
      : experiment_(experiment), tables_(routes.size()) {
    for (const Link& link : experiment.topology.links()) rates_.push_back(link.rate);
    for (const LinkEvent& event : experiment.events) {
      if (event.at <= at) rates_[event.link] = event.change.rate.value_or(rates_[event.link]);
    }
    for (const NodeId node : experiment.topology.switch_nodes()) {
      tables_[node] = *routes[node];
      tables_[node].weights.assign(experiment.edges.switches.size(), {});
    }
  }

  Routes finish() && {
    const std::vector<NodeId> switches = experiment_.topology.switch_nodes();
    for (EdgeId edge = 0; edge < experiment_.edges.switches.size(); ++edge) {
      for (std::vector<NodeId> waiting = switches; !waiting.empty();)
        std::erase_if(waiting, [&](NodeId node) { return weigh(node, edge); });
    }
    Routes routes(tables_.size());
    for (const NodeId node : switches)
      routes[node] = std::make_shared<const RouteTable>(std::move(tables_[node]));
    return routes;
  }

 private:
  /// False if one of its next hops has no weights yet.
  bool weigh(NodeId node, EdgeId edge) {
    const Topology& topology = experiment_.topology;
    const std::vector<PortId>& ports = tables_[node].ports_towards(edge);
    const auto next_of = [&](PortId port) { return topology.peer_of({node, port}).node; };
    const auto rate_of = [&](PortId port) { return rates_[topology.links_of(node)[port]].as_double(); };
    std::map<NodeId, double> rate_to;  // parallel cables share what lies behind their neighbour
    for (const PortId port : ports) rate_to[next_of(port)] += rate_of(port);

    RouteWeights weights;
    std::size_t paths = 1;
    for (const PortId port : ports) {
      const NodeId next = next_of(port);
      const RouteWeights& beyond = tables_[next].weights[edge];
      if (beyond.paths == 0) return false;
      const double capacity =
          next == experiment_.edges.switches[edge]
              ? rate_to[next]
              : std::accumulate(beyond.capacities_bps.begin(), beyond.capacities_bps.end(), 0.0);
      weights.capacities_bps.push_back(rate_of(port) * std::min(capacity / rate_to[next], 1.0));
      paths = std::max(paths, ports.size() * beyond.paths);
    }
    weights.paths = static_cast<std::uint16_t>(std::min<std::size_t>(paths, 0xFFFF));
    tables_[node].weights[edge] = std::move(weights);
    return true;
  }

  const Experiment& experiment_;
  std::vector<Rate> rates_;         // by link
  std::vector<RouteTable> tables_;  // by node
};

}  // namespace

bool weighs_routes(const Experiment& experiment) {
  return std::ranges::any_of(experiment.switches, [](const auto& settings) {
    return settings && settings->has_algorithm_that(&SwitchTraits::weighs_routes);
  });
}

Routes with_weights(const Experiment& experiment, const Routes& routes, Time at) {
  return RouteWeigher(experiment, routes, at).finish();
}

void add_weights(const Experiment& experiment, std::vector<RouteChange>& changes) {
  using Rates = std::map<LinkId, Rate>;
  // A flapping link needs only two sets.
  std::map<std::pair<std::shared_ptr<const Routes>, Rates>, std::shared_ptr<const Routes>> known;
  Rates rates;
  auto event = experiment.events.begin();
  for (RouteChange& change : changes) {
    // A link that is slow from the start is so in the first routes too.
    const Time at = later(change.at, experiment.reroute_delay) - experiment.reroute_delay;
    for (; event != experiment.events.end() && event->at <= at; ++event) {
      if (event->change.rate) rates.insert_or_assign(event->link, *event->change.rate);
    }
    std::shared_ptr<const Routes>& weighed = known[{change.routes, rates}];
    if (!weighed) weighed = std::make_shared<const Routes>(with_weights(experiment, *change.routes, at));
    change.routes = weighed;
  }
}

}  // namespace sluice
