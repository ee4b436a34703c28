#include "scenario/import/htsim_topology.hpp"

#include <fmt/format.h>

#include <map>

#include "core/error.hpp"
#include "core/spelling.hpp"
#include "core/text_file.hpp"
#include "scenario/import/word_file.hpp"
#include "traffic-gen/workload/host_list.hpp"

namespace sluice {
namespace {

using Tier = HtsimTree::Tier;

void read_tier_key(WordFile& file, const std::string& key, Tier& tier, ScenarioDraft& draft) {
  struct Field {
    std::int64_t Tier::*member;
    std::int64_t least;
    std::int64_t most;
  };
  constexpr std::int64_t kPorts = Topology::kMostPorts / 2;
  const std::map<std::string, Field> fields{{"downlink_speed_gbps", {&Tier::gbps, 1, 12'800}},
                                            {"downlink_latency_ns", {&Tier::delay_ns, 1, 1'000'000'000}},
                                            {"switch_latency_ns", {&Tier::latency_ns, 0, 1'000'000'000}},
                                            {"radix_down", {&Tier::ports_down, 1, kPorts}},
                                            {"radix_up", {&Tier::ports_up, 0, kPorts}},
                                            {"bundle", {&Tier::bundle, 1, 64}}};
  if (const auto field = fields.find(key); field != fields.end()) {
    tier.*field->second.member = file.integer("a value for " + key, field->second.least, field->second.most);
    return;
  }
  if (!number_in(file.peek())) file.fail(fmt::format("\"{}\" is no key of a tier", key.substr(0, 40)));
  file.word("a value");
  // The radixes say what Oversubscribed does. As in htsim_uec, a queue holds one bandwidth-delay product.
  if (key != "oversubscribed") draft.unused("keys", key, file.here());
}

void check_tiers(const WordFile& file, const HtsimTree& tree) {
  if (tree.hosts == 0 || tree.tiers.empty() || tree.hosts_per_pod == 0)
    file.fail_at(1, "it needs Nodes, Tiers and Podsize");
  for (std::size_t index = 0; index < tree.tiers.size(); ++index) {
    const Tier& tier = tree.tiers[index];
    const bool is_top = index + 1 == tree.tiers.size();
    if (tier.gbps == 0 || tier.delay_ns == 0 || tier.ports_down == 0 || (!is_top && tier.ports_up == 0))
      file.fail(fmt::format("tier {} needs Downlink_speed_Gbps, Downlink_Latency_ns, Radix_Down{}", index,
                            is_top ? "" : " and Radix_Up"));
    if (!is_top && tier.ports_up % tree.tiers[index + 1].bundle != 0)
      file.fail(fmt::format("tier {}'s Radix_Up is no multiple of the next tier's Bundle", index));
  }
  if (tree.hosts % tree.hosts_per_pod != 0 || tree.hosts_per_pod % tree.tiers[0].ports_down != 0 ||
      (tree.tiers.size() == 2 && tree.hosts != tree.hosts_per_pod))
    file.fail_at(
        1, "Nodes must be a whole number of pods (one, with two tiers), and Podsize of tier 0's Radix_Down");
}

/// Every ToR meets each middle switch of its pod. Middle switch j of every pod meets the same cores.
void wire(HtsimTree& tree, ScenarioDraft& draft) {
  Topology& topology = tree.topology = Topology(static_cast<HostId>(tree.hosts));
  const auto add_tier = [&](const char* name, std::int64_t count, const Tier& tier) {
    const NodeId first = topology.node_count();
    for (std::int64_t index = 0; index < count; ++index) {
      const std::string own_name = topology.name_of(topology.add_switch(fmt::format("{}{}", name, index)));
      if (tier.latency_ns != tree.tiers[0].latency_ns)
        draft.set("node." + own_name, "switch.latency", Time{tier.latency_ns * 1ns});
    }
    return std::int64_t{first};
  };
  const auto join = [&](std::int64_t lower, std::int64_t upper, const Tier& tier, std::int64_t cables) {
    while (cables-- > 0)
      topology.connect(static_cast<NodeId>(lower), static_cast<NodeId>(upper),
                       {Rate::gbps(tier.gbps), tier.delay_ns * 1ns, 0});
  };
  const std::vector<Tier>& tiers = tree.tiers;
  const std::int64_t tors_per_pod = tree.hosts_per_pod / tiers[0].ports_down;
  const std::int64_t middles_per_pod = tiers[0].ports_up / tiers[1].bundle;
  const std::int64_t pods = tree.hosts / tree.hosts_per_pod;
  draft.set("switch", "latency", Time{tiers[0].latency_ns * 1ns});
  const std::int64_t tors = add_tier("leaf", pods * tors_per_pod, tiers[0]);
  const std::int64_t middles = add_tier("spine", pods * middles_per_pod, tiers[1]);
  for (std::int64_t host = 0; host < tree.hosts; ++host)
    join(host, tors + host / tiers[0].ports_down, tiers[0], 1);
  for (std::int64_t tor = 0; tor < pods * tors_per_pod; ++tor) {
    for (std::int64_t up = 0; up < middles_per_pod; ++up)
      join(tors + tor, middles + tor / tors_per_pod * middles_per_pod + up, tiers[1], tiers[1].bundle);
  }
  if (tiers.size() == 2) return;
  const std::int64_t cores_per_middle = tiers[1].ports_up / tiers[2].bundle;
  const std::int64_t cores = add_tier("core", middles_per_pod * cores_per_middle, tiers[2]);
  for (std::int64_t middle = 0; middle < pods * middles_per_pod; ++middle) {
    std::vector<LinkId>& links = tree.core_links.emplace_back();
    for (std::int64_t up = 0; up < cores_per_middle; ++up) {
      links.push_back(static_cast<LinkId>(topology.links().size()));
      join(middles + middle, cores + middle % middles_per_pod + up * middles_per_pod, tiers[2],
           tiers[2].bundle);
    }
  }
}

}  // namespace

HtsimTree HtsimTree::read(const std::string& path, ScenarioDraft& draft) {
  WordFile file(path, true);
  HtsimTree tree;
  Tier* tier = nullptr;
  while (!file.at_end()) {
    const std::string key = lower_case(file.word("a key"));
    if (key == "nodes") {
      tree.hosts = file.integer("the number of nodes", 2, kMostHosts);
    } else if (key == "podsize") {
      tree.hosts_per_pod = file.integer("the hosts in a pod", 1, kMostHosts);
    } else if (key == "tiers" && tree.tiers.empty()) {
      tree.tiers.resize(static_cast<std::size_t>(file.integer("the number of tiers", 2, 3)));
    } else if (key == "tier" && !tree.tiers.empty()) {
      tier = &tree.tiers[static_cast<std::size_t>(
          file.integer("a tier's number", 0, std::ssize(tree.tiers) - 1))];
    } else if (tier != nullptr) {
      read_tier_key(file, key, *tier, draft);
    } else {
      file.fail(fmt::format("expected Nodes, Tiers or Podsize, and then Tier, but found \"{}\"",
                            key.substr(0, 40)));
    }
  }
  check_tiers(file, tree);
  try {
    wire(tree, draft);
  } catch (const InputError& error) {
    file.fail_at(1, error.what());
  }
  return tree;
}

HtsimTree HtsimTree::usual(std::int64_t hosts, ScenarioDraft& draft) {
  std::int64_t half = 1;
  while (2 * half * half * half < hosts) ++half;
  const Tier tier{.gbps = 100, .delay_ns = 1000, .ports_down = half, .ports_up = half};
  HtsimTree tree{2 * half * half * half, half * half, {tier, tier, tier}, Topology(), {}};
  wire(tree, draft);
  draft.assume(
      fmt::format("the topology is htsim's without -topo: a fat tree of three tiers and {} hosts, at 100Gbps "
                  "and 1us a link",
                  tree.hosts));
  return tree;
}

Time HtsimTree::one_way_delay(HostId from, HostId to) const {
  std::size_t top = from / hosts_per_pod == to / hosts_per_pod ? 1 : 2;
  if (from / tiers[0].ports_down == to / tiers[0].ports_down) top = 0;
  std::int64_t nanoseconds = -tiers[top].latency_ns;
  for (std::size_t tier = 0; tier <= top; ++tier)
    nanoseconds += 2 * (tiers[tier].delay_ns + tiers[tier].latency_ns);
  return nanoseconds * 1ns;
}

}  // namespace sluice
