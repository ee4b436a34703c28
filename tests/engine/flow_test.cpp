// The solver, and what must hold for any scenario. tests/cli/test_flow_engine.py has the worked cases.
#include <gtest/gtest.h>

#include <map>

#include "engine/flow/flow_engine.hpp"
#include "engine/flow/rates/max_min.hpp"
#include "tests/support/everyday_scenario.hpp"
#include "tests/support/runs.hpp"

namespace sluice::test {
namespace {

using flow::FlowId;
using flow::MaxMin;
using flow::Use;

TEST(MaxMinTest, WhatOneFlowCannotUseGoesToTheOthers) {
  MaxMin solver;
  const Use narrow{solver.add_resource(3), 1};
  const Use wide{solver.add_resource(10), 1};
  const FlowId across = solver.add(std::array{narrow, wide}, 100);
  const FlowId rival = solver.add(std::array{Use{narrow.resource, 2}}, 100);
  const FlowId limited = solver.add(std::array{wide}, 2);
  const FlowId greedy = solver.add(std::array{wide}, 100);
  solver.solve();
  EXPECT_DOUBLE_EQ(solver.rate(across), 1);
  EXPECT_DOUBLE_EQ(solver.rate(rival), 1);
  EXPECT_DOUBLE_EQ(solver.rate(limited), 2);
  EXPECT_DOUBLE_EQ(solver.rate(greedy), 7);
  solver.remove(rival);
  solver.solve();
  EXPECT_DOUBLE_EQ(solver.rate(across), 3);
  EXPECT_DOUBLE_EQ(solver.rate(greedy), 5);
}

struct Demand {
  std::vector<Use> uses;
  double limit;
};

/// From nothing: all rates rise together, and a flow stops at its limit or when a resource of its own is
/// full.
std::map<FlowId, double> fill_progressively(std::vector<double> room, std::map<FlowId, Demand> rising) {
  std::map<FlowId, double> rates;
  for (double level = 0; !rising.empty();) {
    std::vector<double> weights(room.size());
    double rise = HUGE_VAL;
    for (const auto& [id, demand] : rising) {
      rise = std::min(rise, demand.limit - level);
      for (const Use& use : demand.uses) weights[use.resource] += use.weight;
    }
    for (std::size_t each = 0; each < room.size(); ++each) {
      if (weights[each] > 0) rise = std::min(rise, room[each] / weights[each]);
    }
    for (std::size_t each = 0; each < room.size(); ++each) room[each] -= rise * weights[each];
    level += rise;
    std::erase_if(rising, [&](const auto& each) {
      rates[each.first] = level;
      return each.second.limit < level + 1e-9 ||
             std::ranges::any_of(each.second.uses, [&](const Use& use) { return room[use.resource] < 1e-9; });
    });
  }
  return rates;
}

void change_something(MaxMin& solver, std::vector<double>& capacities, std::map<FlowId, Demand>& demands,
                      RandomStream& draws) {
  const auto resources = static_cast<std::uint32_t>(capacities.size());
  const std::uint32_t resource = draws.below(resources);
  const double amount = 1.0 + draws.below(100);
  const auto some = std::next(demands.begin(), draws.below(static_cast<std::uint32_t>(demands.size())));
  if (demands.empty() || draws.chance(0.4)) {
    Demand demand{{}, amount};
    for (std::uint32_t each = resource; each < resources; each += 1 + draws.below(6))
      demand.uses.push_back({each, draws.chance(0.5) ? 1.0F : 0.25F});
    demands[solver.add(demand.uses, demand.limit)] = demand;
  } else if (draws.chance(0.5)) {
    solver.remove(demands.extract(some).key());
  } else if (draws.chance(0.5)) {
    solver.set_limit(some->first, some->second.limit = amount);
  } else {
    solver.set_capacity(resource, capacities[resource] = amount);
  }
}

TEST(MaxMinTest, AfterAnyChangesItsRatesAreThoseOfAFreshStart) {
  for (std::uint64_t seed = 1; seed <= property_seeds() / 5; ++seed) {
    RandomStream draws(seed);
    MaxMin solver;
    std::vector<double> capacities;
    while (capacities.size() < 12) solver.add_resource(capacities.emplace_back(1.0 + draws.below(100)));
    std::map<FlowId, Demand> demands;
    for (int change = 0; change < 200; ++change) {
      change_something(solver, capacities, demands, draws);
      if (draws.chance(0.3)) continue;
      solver.solve();
      for (const auto& [id, rate] : fill_progressively(capacities, demands))
        ASSERT_NEAR(solver.rate(id), rate, 0.02 * rate) << "seed " << seed << ", change " << change;
    }
  }
}

TEST(FlowProperties, ARunIsRefusedOrDeliversEveryByteNoSoonerThanTheIdeal) {
  std::uint64_t accepted = 0;
  const std::uint64_t seeds = property_seeds() / 2;
  for (std::uint64_t seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    const EverydayScenario scenario =
        everyday_scenario(seed, seed % 4 == 0 ? Operations::kAny : Operations::kWrite);
    SCOPED_TRACE(scenario.toml);
    const Experiment experiment = experiment_of(scenario.toml, {"run.engine=flow"});
    Observer nobody;
    const auto in_flows = [&] { return analyse(experiment, FlowEngine().run(experiment, {}, nobody)); };
    const RunResult result = in_flows();
    if (result.status == Status::kRefused) continue;
    ASSERT_EQ(result.status, Status::kCompleted) << result.reason;
    ++accepted;
    for (std::size_t job = 0; job < result.jobs.size(); ++job) {
      const JobResult& own = result.jobs[job];
      EXPECT_EQ(own.fabric_bytes + own.inside_bytes, experiment.jobs[job].workload->total_bytes());
      EXPECT_GE(time_us(result, job), to_us(own.ideal) * (1 - 1e-5));  // packets round their times up
    }
    for (const PortResult& port : result.ports) EXPECT_LE(port.busy_share, 1.0001) << port.node;
    if (accepted % 4 == 0) {
      EXPECT_EQ(all_figures(in_flows()), all_figures(result));
    }
  }
  EXPECT_GE(accepted, seeds / 4);
}

}  // namespace
}  // namespace sluice::test
