#include "testbed/control/controls.hpp"

#include <fmt/format.h>

#include "model/route_weights.hpp"
#include "switch/policy/agents/lldp_agent.hpp"
#include "switch/routing/router.hpp"
#include "testbed/control/injection.hpp"
#include "testbed/running_settings.hpp"

namespace sluice {

Controls::Controls(const RunningFabric& running)
    : fabric_(running.fabric),
      mailbox_(running.mailbox),
      observer_(running.observer),
      record_change_(running.record_change),
      settings_(fabric_.experiment().switches),
      is_down_(fabric_.experiment().topology.links().size()),
      counters_(running),
      lldp_(running),
      capture_(running) {}

bool Controls::has_switches() const { return fabric_.runs(fabric_.experiment().topology.host_count()); }

void Controls::require_switches(std::string_view can) const {
  if (!has_switches()) throw InputError(fmt::format("this is a generator; only a switch {}", can));
}

void Controls::clear_counters() {
  counters_.clear();
  observer_.inform("the counters were cleared; the results will still cover the whole run");
}

void Controls::watch() {
  if (has_switches()) lldp_.tend();
}

std::vector<PortNeighbours> Controls::lldp_neighbours() {
  require_switches("speaks LLDP");
  return lldp_.tend();
}

std::vector<IpNeighbour> Controls::ip_neighbours() const {
  require_switches("routes");
  const Topology& topology = fabric_.experiment().topology;
  std::map<NodeId, std::pair<Time, std::vector<std::pair<IpAddress, NeighbourTable::Entry>>>> tables;
  mailbox_.send([&](NodeId node, Time now) {
    if (const auto* const router = fabric_.switch_at(node).agent<Router>())
      tables[node] = {now, router->neighbours().entries()};
  });
  if (tables.empty()) throw InputError("no port is routed; a [[port]]'s switch_ip makes it so");
  std::vector<IpNeighbour> neighbours;
  for (auto& [node, table] : tables) {
    auto& [now, entries] = table;
    std::ranges::sort(entries, {}, [](const auto& each) { return each.first; });
    for (const auto& [address, entry] : entries)
      neighbours.push_back({topology.name_of(node), address.text(), format_mac(entry.mac),
                            topology.name_of(entry.behind), (now - entry.confirmed_at) / 1s});
  }
  return neighbours;
}

void Controls::inject(const std::vector<std::string>& words) {
  require_switches("injects faults");
  const Injection injection = parse_injection(words, fabric_.experiment());
  change_nodes(fmt::format("inject {}", fmt::join(words, " ")), [&](NodeId node, Time now) {
    fabric_.switch_at(node).change_agent<Injector>(
        [&](Injector& injector) { injection(node, injector, now); });
  });
}

void Controls::change_nodes(const std::string& command, const Mailbox::Command& change) {
  Time first = kNever;
  mailbox_.send([&](NodeId node, Time now) {
    first = earlier(first, now);
    change(node, now);
  });
  record_change_({first, command});
}

void Controls::set(const std::vector<std::string>& assignments, const std::string& switch_name) {
  require_switches("can be changed");
  const Experiment& experiment = fabric_.experiment();
  Entry document{.origin = "ctl"};
  for (const std::string& assignment : assignments) document.merge(parse_assignment(assignment, "set"));
  Warnings ignored;
  const Section root(document, ignored);
  root.read({}, {"switch"});
  const std::vector<NewSwitchSettings> changes =
      read_switch_changes(root.child("switch"),
                          switch_name.empty() ? experiment.topology.switch_nodes()
                                              : std::vector{experiment.topology.require(switch_name)},
                          settings_, experiment);
  const std::string command = fmt::format("set {}{}", fmt::join(assignments, " "),
                                          switch_name.empty() ? "" : " --switch " + switch_name);
  change_nodes(command, [&](NodeId node, Time now) {
    const auto change = std::ranges::lower_bound(changes, node, {}, &NewSwitchSettings::node);
    if (change == changes.end() || change->node != node) return;
    fabric_.switch_at(node).reconfigure(*change->settings, change->plan);
    fabric_.switch_at(node).change_agent<LldpAgent>([now](LldpAgent& lldp) { lldp.announce(now); });
  });
  for (const NewSwitchSettings& change : changes) settings_[change.node] = change.settings;
}

void Controls::change_link(std::vector<std::string> words) {
  require_switches("can be changed");
  const Experiment& experiment = fabric_.experiment();
  if (words.size() < 3) throw InputError("expected a link's two ends, and then up or down");
  const std::string command = fmt::format("link {}", fmt::join(words, " "));
  EventSettings settings;
  settings.state = kind::Choice<EventSettings::State>{"down", "up"}.parse({words.back()});
  words.pop_back();
  settings.link = std::move(words);
  const LinkInterval event = settings.resolve(experiment.topology).front();
  if (std::ranges::any_of(experiment.events, [&](const LinkEvent& each) {
        return each.change.up || (each.change.rate && weighs_routes(experiment));
      })) {
    throw InputError(
        "the scenario's own events take links down or up, or change their weights, and their routes would "
        "undo this");
  }
  is_down_[event.link] = settings.state == EventSettings::State::kDown;
  Routes routes = compute_routes(experiment.topology, experiment.edges, is_down_);
  if (weighs_routes(experiment)) routes = with_weights(experiment, routes, {});

  change_nodes(command, [&](NodeId node, Time now) {
    for (const LinkEnd end : experiment.topology.links()[event.link].ends) {
      if (end.node == node) fabric_.switch_at(node).schedule(PortEvent{now, end.port, event.change});
    }
    fabric_.switch_at(node).schedule(Reroute{now + experiment.reroute_delay, routes[node]});
  });
}

}  // namespace sluice
