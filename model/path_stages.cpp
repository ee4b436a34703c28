#include "model/path_stages.hpp"

#include <set>

namespace sluice {

PathStages::Advance PathStages::advance(Front& front, std::uint32_t to_edge) {
  constexpr std::size_t kWide = 64;
  if (const auto known = front.by_edge.find(to_edge); known != front.by_edge.end()) return known->second;
  std::vector<std::uint32_t> groups(front.switches.size());
  std::ranges::transform(front.switches, groups.begin(),
                         [&](NodeId node) { return experiment_.routes[node]->group_of_edge[to_edge]; });
  const auto [entry, is_new] = front.by_groups.try_emplace(std::move(groups), Advance{count(), nullptr});
  if (is_new) {
    std::vector<LinkEnd>& ports = stages_.emplace_back();
    std::set<NodeId> next;
    for (const NodeId node : front.switches) {
      for (const PortId port : experiment_.routes[node]->ports_towards(to_edge))
        next.insert(experiment_.topology.peer_of(ports.emplace_back(LinkEnd{node, port})).node);
    }
    entry->second.next = front_of({next.begin(), next.end()});
  }
  if (front.switches.size() > kWide) front.by_edge.emplace(to_edge, entry->second);
  return entry->second;
}

const std::vector<StageId>& PathStages::between(std::uint32_t from_edge, std::uint32_t to_edge) {
  const auto [entry, is_new] = by_edges_.try_emplace(pair_key(from_edge, to_edge));
  if (!is_new) return entry->second;
  for (Front* front = front_of({experiment_.edges.switches[from_edge]});
       front->switches.front() != experiment_.edges.switches[to_edge];) {
    const Advance step = advance(*front, to_edge);
    entry->second.push_back(step.stage);
    front = step.next;
  }
  return entry->second;
}

StageId PathStages::of_port(LinkEnd end) {
  constexpr StageId kNone = ~StageId{0};
  by_port_.resize(2 * experiment_.topology.links().size(), kNone);
  StageId& stage = by_port_[experiment_.topology.index_of(end)];
  if (stage != kNone) return stage;
  stages_.push_back({end});
  return stage = count() - 1;
}

}  // namespace sluice
