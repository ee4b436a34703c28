// `sluice check` against the runs, and against a search that takes no short cuts.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <set>

#include "scenario/check/inspection.hpp"
#include "tests/support/random_scenario.hpp"
#include "tests/support/runs.hpp"

namespace sluice::test {
namespace {

/// Small buffers, heavy traffic, any graph of switches, and now and then a mistake.
std::string risky_scenario(std::uint64_t seed) {
  RandomStream draws(seed);
  std::string text = fmt::format("seed = {}\n", seed);
  const auto pick = [&](const char* key, const std::vector<const char*>& values) {
    std::string value = values[draws.below(static_cast<std::uint32_t>(values.size()))];
    text += fmt::format("{} = {}\n", key, value);
    return value;
  };
  const auto seldom = [&](const char* key, const std::vector<const char*>& values) {
    if (draws.chance(0.12)) pick(key, values);
  };
  const bool has_credits = pick("switch.flow_control", {"'pfc'", "'pfc'", "'credit'"}) == "'credit'";
  if (has_credits) {
    pick("switch.lane_buffer", {"'5KB'", "'50KB'"});
  } else {
    pick("switch.alpha", {"0.005", "0.02"});
    seldom("switch.headroom", {"'8KB'", "'20KB'", "'60KB'"});
    seldom("switch.dscp_map", {"[[26, 1]]", "[[26, 4]]", "[[48, 3]]"});
    seldom("node.s1.switch.lossless", {"[4]", "[3]"});
    seldom("node.s2.switch.dscp_map", {"[[26, 4]]"});
    seldom("nic.cnp_priority", {"3"});
  }
  seldom("switch.watchdog",
         {"{ action = 'drop', detect = '10us', restore = '10us' }", "{ action = 'drop' }"});
  seldom("node.host0.nic.receive_rate", {"'10Gbps'"});
  seldom("switch.max_rates", {"[[3, '20%']]"});
  pick("nic.cc", {"'none'", "'none'", "'dcqcn'"});
  pick("topology.delay", {"'100ns'", "'1us'", "'3us'"});
  pick("topology.fabric_rate", {"'25Gbps'", "'100Gbps'"});
  text += "switch.lossless = [3, 4]\nswitch.buffer = '4MB'\nswitch.lossy_alpha = 0.01\nrun.limit = '20ms'\n";

  const std::uint32_t count = 4 + draws.below(4);
  const bool is_ring = draws.chance(0.3);
  std::set<std::pair<std::uint32_t, std::uint32_t>> cables;
  for (std::uint32_t index = 1; index < count; ++index)
    cables.emplace(is_ring ? index - 1 : draws.below(index), index);
  if (is_ring) cables.emplace(0, count - 1);
  for (std::uint32_t extra = is_ring ? 0 : draws.below(5); extra > 0; --extra) {
    const std::uint32_t higher = 1 + draws.below(count - 1);
    cables.emplace(draws.below(higher), higher);
  }
  const bool has_spines = !is_ring && draws.chance(0.6);
  std::string links;
  std::string names;
  std::vector<std::uint32_t> receivers;
  for (std::uint32_t index = 0; index < count; ++index) {
    names += fmt::format("'s{}',", index);
    links +=
        fmt::format("{{ between = ['host{}', 's{}'] }},", index, has_spines ? draws.below(count) : index);
    receivers.push_back((index + 2) % count);
  }
  for (const auto& [lower, higher] : cables)
    links += fmt::format("{{ between = ['s{}', 's{}'] }},", lower, higher);
  return text + fmt::format(
                    "topology.kind = 'custom'\ntopology.hosts = {0}\ntopology.switches = "
                    "[{1}]\ntopology.link = [{2}]\n"
                    "job = [{{ pattern = 'flows', from = '0-{3}', to = [{4}], size = '1MB' }}, {{ pattern = "
                    "'flows', size = '500KB', start = '200us' }}]\n",
                    count, names, links, count - 1, fmt::join(receivers, ","));
}

TEST(Check, WhatItPassesNeverDropsOrDeadlocks) {
  std::map<std::string, std::uint64_t> seen;
  for (std::uint64_t seed = 1; seed <= 2 * property_seeds() && !HasFailure(); ++seed) {
    const std::string toml = risky_scenario(seed);
    SCOPED_TRACE(toml);
    const bool is_safe = inspect(experiment_of(toml)).safety() != Safety::kUnsafe;
    const RunResult result = run(toml);
    ++seen[is_safe ? "safe" : "unsafe"];
    seen["deadlock"] += result.status == Status::kDeadlock ? 1 : 0;
    seen["dropped"] += result.totals.drops > 0 ? 1 : 0;
    if (!is_safe) continue;
    EXPECT_EQ(result.status, Status::kCompleted) << result.reason;
    EXPECT_EQ(result.totals.drops, 0);
  }
  // The scenarios would show it if it passed too much, and it does not get by through passing nothing.
  EXPECT_GT(seen["safe"], property_seeds() / 2);
  EXPECT_GE(seen["deadlock"], property_seeds() / 100);
  EXPECT_GT(seen["dropped"], property_seeds() / 20);
}

TEST(Check, PassesNoRandomScenarioThatDropsOnALosslessPriority) {
  for (std::uint64_t seed = 1; seed <= property_seeds() && !HasFailure(); ++seed) {
    const std::string toml = random_scenario(seed).toml;
    const Experiment experiment = experiment_of(toml);
    if (experiment.leaf_settings(0).buffer.lossless_mask() == 0 ||
        inspect(experiment).safety() == Safety::kUnsafe)
      continue;
    const RunResult result = run(toml);
    EXPECT_EQ(result.totals.drops, drops(result, DropCause::kQueueLimit)) << toml;
  }
}

/// Follows every path between two edges, and then takes away channels that wait for none.
bool has_cycle(const Experiment& experiment, const std::vector<bool>& is_down) {
  const Routes routes = compute_routes(experiment.topology, experiment.edges, is_down);
  using Way = std::pair<NodeId, PortId>;
  std::set<std::pair<Way, Way>> waits;
  const std::function<void(std::optional<Way>, NodeId, std::uint32_t)> follow =
      [&](std::optional<Way> before, NodeId node, std::uint32_t edge) {
        for (const PortId port : routes[node]->ports_towards(edge)) {
          if (before) waits.emplace(*before, Way{node, port});
          follow(Way{node, port}, experiment.topology.peer_of({node, port}).node, edge);
        }
      };
  for (const NodeId from : experiment.edges.switches) {
    for (std::uint32_t edge = 0; edge < experiment.edges.switches.size(); ++edge)
      follow(std::nullopt, from, edge);
  }
  for (std::size_t removed = 1; removed > 0;) {
    std::set<Way> waiting;
    for (const auto& wait : waits) waiting.insert(wait.first);
    removed = std::erase_if(waits, [&](const auto& wait) { return !waiting.contains(wait.second); });
  }
  return !waits.empty();
}

TEST(Check, FindsTheCyclesThatAnExhaustiveSearchFinds) {
  std::uint64_t only_after_failure = 0;
  for (std::uint64_t seed = 1; seed <= 4 * property_seeds(); ++seed) {
    const Experiment experiment = experiment_of(risky_scenario(seed));
    std::vector<bool> is_down(experiment.topology.links().size());
    const bool at_once = has_cycle(experiment, is_down);
    bool ever = at_once;
    for (std::size_t link = 0; link < is_down.size(); ++link) {
      is_down.assign(is_down.size(), false);
      is_down[link] = true;
      ever |= has_cycle(experiment, is_down);
    }
    Inspection inspection;
    inspect_dependencies(experiment, inspection);
    ASSERT_EQ(inspection.safety() == Safety::kUnsafe, ever) << risky_scenario(seed);
    only_after_failure += ever && !at_once ? 1 : 0;
  }
  EXPECT_GT(only_after_failure, 0);
}

}  // namespace
}  // namespace sluice::test
