#include "model/failover.hpp"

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
