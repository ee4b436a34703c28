#include "model/failover.hpp"

#include "model/route_weights.hpp"

namespace sluice {
namespace {

std::shared_ptr<const Routes> without_links(const std::shared_ptr<const Routes>& routes,
                                            const std::set<LinkId>& down, const Topology& topology) {
  std::map<NodeId, std::set<PortId>> dead_ports;
  for (const LinkId link : down) {
    for (const LinkEnd end : topology.links()[link].ends) {
      if (!topology.is_host(end.node)) dead_ports[end.node].insert(end.port);
    }
  }
  std::optional<Routes> left;
  for (const auto& [node, ports] : dead_ports) {
    RouteTable table = (*routes)[node]->without(ports);
    if (table == *(*routes)[node]) continue;
    (left ? *left : left.emplace(*routes))[node] = std::make_shared<const RouteTable>(std::move(table));
  }
  return left ? std::make_shared<const Routes>(std::move(*left)) : routes;
}

}  // namespace

std::vector<RouteChange> planned_routes(const Experiment& experiment) {
  const bool weighs = weighs_routes(experiment);
  std::vector<bool> is_down(experiment.topology.links().size());
  std::map<Time, std::vector<const LinkEvent*>> by_time;
  for (const LinkEvent& event : experiment.events) {
    if (event.change.up || (weighs && event.change.rate)) by_time[event.at].push_back(&event);
  }
  std::vector<RouteChange> changes{{-kNever, std::make_shared<const Routes>(experiment.routes)}};
  // A flapping link needs only two sets.
  std::map<std::vector<bool>, std::shared_ptr<const Routes>> known{{is_down, changes.front().routes}};
  for (const auto& [at, events] : by_time) {
    for (const LinkEvent* event : events)
      is_down[event->link] = !event->change.up.value_or(!is_down[event->link]);
    std::shared_ptr<const Routes>& routes = known[is_down];
    if (!routes)
      routes = std::make_shared<const Routes>(compute_routes(experiment.topology, experiment.edges, is_down));
    changes.push_back({at + experiment.reroute_delay, routes,
                       std::ranges::min(events, {}, &LinkEvent::cause_at)->cause_at});
  }
  if (weighs) add_weights(experiment, changes);
  return changes;
}

std::vector<RouteChange> with_failover(const Experiment& experiment, const std::vector<RouteChange>& given) {
  std::set<Time> times;
  for (const RouteChange& change : given) times.insert(change.at);
  for (const LinkEvent& event : experiment.events) {
    if (event.change.up) times.insert(event.at);
  }
  std::vector<RouteChange> changes;
  // A flapping link needs only a few sets.
  std::map<std::pair<std::shared_ptr<const Routes>, std::set<LinkId>>, std::shared_ptr<const Routes>> known;
  std::set<LinkId> down;
  auto current = given.begin();
  auto event = experiment.events.begin();
  for (const Time at : times) {
    while (current + 1 != given.end() && (current + 1)->at <= at) ++current;
    for (; event != experiment.events.end() && event->at <= at; ++event) {
      if (event->change.up == true) down.erase(event->link);
      if (event->change.up == false) down.insert(event->link);
    }
    std::shared_ptr<const Routes>& routes = known[{current->routes, down}];
    if (!routes) routes = without_links(current->routes, down, experiment.topology);
    changes.push_back({at, routes});
  }
  return changes;
}

}  // namespace sluice
