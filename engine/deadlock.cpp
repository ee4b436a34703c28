#include "engine/deadlock.hpp"

#include <map>

namespace sluice {
namespace {

/// Beyond two round trips, which let any frame that would end the pause arrive. The rest is for the live
/// clock, whose lcores are snapshot_at at slightly different times.
constexpr Time kSettling = 500us;

/// A link that goes down drains its queues, and one that loses frames loses its pauses too.
bool will_fail(const Experiment& experiment, LinkEnd end, Time since) {
  return std::ranges::any_of(experiment.events, [&](const LinkEvent& event) {
    return event.at + 2 * kSettling >= since && (event.change.up == false || event.change.loss > 0) &&
           event.link == experiment.topology.links_of(end.node)[end.port];
  });
}

/// By port, the priorities whose queue might be part of a deadlock; or nothing if there is none.
std::vector<PriorityMask> stuck_queues(const Fabric& fabric, NodeId node, Time now) {
  const Experiment& experiment = fabric.experiment();
  const std::span<const EgressPort> ports = fabric.node(node).ports();
  std::vector<PriorityMask> stuck;
  for (std::size_t index = 0; index < ports.size(); ++index) {
    const LinkEnd end{node, static_cast<PortId>(index)};
    if (ports[index].backlogged() == 0 || ports[index].paused_since(now - kSettling, now) == 0) continue;
    if (experiment.topology.is_host(experiment.topology.peer_of(end).node)) continue;
    stuck.resize(ports.size());
    stuck[index] = ports[index].backlogged() &
                   ports[index].paused_since(now - kSettling - 2 * experiment.round_trip(end), now);
  }
  return stuck;
}

}  // namespace

std::vector<std::string> Deadlock::port_names(const Topology& topology) const {
  std::vector<std::string> names;
  names.reserve(cycle.size());
  for (const LinkEnd end : cycle) names.push_back(topology.name_of(end));
  return names;
}

void find_blockages(const Fabric& fabric, NodeId node, Time now, std::vector<Blockage>& blockages) {
  if (fabric.experiment().switches[node]->watchdog.acts()) return;
  const std::vector<PriorityMask> stuck = stuck_queues(fabric, node, now);
  const std::span<const EgressPort> ports = fabric.node(node).ports();
  PriorityMask any = 0;
  for (const PriorityMask mask : stuck) any |= mask;
  for_each_priority(any, [&](Priority priority) {
    std::vector<std::vector<LinkEnd>> queues_of_ingress(ports.size());
    for (std::size_t index = 0; index < ports.size(); ++index) {
      const LinkEnd egress{node, static_cast<PortId>(index)};
      ports[index].queue(priority).for_each_ingress([&](PortId ingress) {
        std::vector<LinkEnd>& queues = queues_of_ingress[ingress];
        if (queues.empty() || queues.back() != egress) queues.push_back(egress);
      });
    }
    const auto is_stuck = [&](LinkEnd egress) { return contains(stuck[egress.port], priority); };
    for (std::size_t index = 0; index < ports.size(); ++index) {
      std::vector<LinkEnd>& queues = queues_of_ingress[index];
      if (!ports[index].holds_peer_back(priority) || queues.empty() || !std::ranges::all_of(queues, is_stuck))
        continue;
      const LinkEnd sender = fabric.experiment().topology.peer_of({node, static_cast<PortId>(index)});
      blockages.push_back({sender, priority, std::move(queues), will_fail(fabric.experiment(), sender, now)});
    }
  });
}

std::optional<Deadlock> find_deadlock(const std::vector<Blockage>& blockages, bool is_ending) {
  using Key = std::tuple<Priority, NodeId, PortId>;
  const auto key_of = [](Priority priority, LinkEnd end) { return Key{priority, end.node, end.port}; };
  std::map<Key, const Blockage*> blocked;
  for (const Blockage& each : blockages) {
    if (is_ending || !each.may_be_ended) blocked.emplace(key_of(each.priority, each.sender), &each);
  }
  // One that waits for a queue that may yet move, may move too.
  const auto may_move = [&](const auto& entry) {
    return std::ranges::any_of(entry.second->waits_for, [&](LinkEnd end) {
      return !blocked.contains(key_of(entry.second->priority, end));
    });
  };
  for (std::size_t freed = 1; freed > 0;) freed = std::erase_if(blocked, may_move);
  if (blocked.empty()) return std::nullopt;

  Deadlock found{blocked.begin()->second->priority, {}};
  std::vector<LinkEnd>& walk = found.cycle;
  LinkEnd next = blocked.begin()->second->sender;
  for (; std::ranges::count(walk, next) == 0;
       next = blocked.at(key_of(found.priority, next))->waits_for.front())
    walk.push_back(next);
  walk.erase(walk.begin(), std::ranges::find(walk, next));
  std::rotate(walk.begin(), std::ranges::min_element(walk, {}, &LinkEnd::node), walk.end());
  return found;
}

}  // namespace sluice
