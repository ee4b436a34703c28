#include "model/automatic/slowed_paths.hpp"

namespace sluice {
namespace {

using SlowSpells = std::set<Slowdown::Spell>;

/// By the link's twin in the first plane.
std::map<LinkId, SlowSpells> slow_spells(const Experiment& experiment) {
  const auto in_plane =
      static_cast<LinkId>(experiment.topology.links().size() / experiment.topology.plane_count());
  std::map<LinkId, SlowSpells> spells;
  std::map<LinkId, Time> next_change;
  for (auto event = experiment.events.rbegin(); event != experiment.events.rend(); ++event) {
    const std::optional<Rate>& rate = event->change.rate;
    if (!rate) continue;
    const Time until = std::exchange(next_change.try_emplace(event->link, kNever).first->second, event->at);
    int factor = 1;
    while (rate->in_bps() * factor < experiment.topology.links()[event->link].rate.in_bps()) factor *= 2;
    if (factor > 1 && until > event->at) spells[event->link % in_plane].insert({event->at, until, factor});
  }
  return spells;
}

}  // namespace

void add_slowdowns(PathTable& table, const Experiment& experiment, PathStages& stages, const LaneLoad& load) {
  const std::map<LinkId, SlowSpells> spells = slow_spells(experiment);
  if (spells.empty()) return;
  // Null for a stage that nothing slows. Those that are slowed alike share one.
  std::map<StageId, std::shared_ptr<const Slowdown>> of_stage;
  std::map<SlowSpells, std::shared_ptr<const Slowdown>> known{{{}, nullptr}};
  const auto slowdown_of = [&](StageId stage) {
    const auto [entry, is_new] = of_stage.try_emplace(stage);
    if (!is_new) return entry->second;
    SlowSpells all;
    for (const LinkEnd port : stages.ports(stage)) {
      const auto own = spells.find(experiment.topology.links_of(port.node)[port.port]);
      if (own != spells.end()) all.insert(own->second.begin(), own->second.end());
    }
    for (const Slowdown::Spell& spell : all)
      table.most_slowdown = std::max(table.most_slowdown, spell.factor);
    const auto [shared, is_first] = known.try_emplace(all);
    if (is_first) shared->second = std::make_shared<const Slowdown>(all);
    return entry->second = shared->second;
  };

  for (const HostId host : experiment.topology.host_nodes()) {
    if (auto slowdown = slowdown_of(stages.of_port({host, 0})))
      table.slowed_hosts[host] = {std::move(slowdown)};
  }
  for (const auto& [from, to] : load.edge_pairs) {
    for (const StageId stage : stages.between(from, to)) {
      if (auto slowdown = slowdown_of(stage))
        table.slowed_between_edges[pair_key(from, to)].push_back(std::move(slowdown));
    }
  }
}

}  // namespace sluice
