// What must hold for any scenario. A failure prints its scenario.
#include <gtest/gtest.h>

#include <map>

#include "scenario/scenario.hpp"
#include "tests/support/random_scenario.hpp"
#include "tests/support/runs.hpp"

namespace sluice::test {
namespace {

template <class Check>
void for_random_scenarios(Check check) {
  for (std::uint64_t seed = 1; seed <= property_seeds() && !testing::Test::HasFailure(); ++seed) {
    for (const Operations operations : {Operations::kWrite, Operations::kAny}) {
      if (operations == Operations::kAny && seed % 2 == 0) continue;
      const RandomScenario scenario = random_scenario(seed, operations);
      SCOPED_TRACE(scenario.toml);
      check(scenario);
    }
  }
}

/// Watches the cables from outside: no frame may begin before the one ahead of it has ended.
class RateWatcher {
 public:
  explicit RateWatcher(const Experiment& experiment) : experiment_(experiment) {}

  bool operator()(LinkEnd from, Time end, const Frame& frame) {
    const double bits = 8 * static_cast<double>(std::max<Bytes>(frame.size(), 60) + 24);
    const Time start = end - Time{static_cast<std::int64_t>(bits * 1e12 / fastest_rate(from, end, bits))};
    Time& previous_end = ends_[{from.node, from.port}];
    if (!testing::Test::HasFailure()) {
      EXPECT_GE(start, previous_end) << experiment_.topology.name_of(from.node);
    }
    previous_end = end;
    return true;
  }

 private:
  /// A frame that spans a rate change may have begun at either rate.
  [[nodiscard]] double fastest_rate(LinkEnd from, Time end, double bits) const {
    double rate = experiment_.topology.link_at(from).rate.as_double();
    for (const LinkEvent& event : experiment_.events) {
      if (event.link != experiment_.topology.links_of(from.node)[from.port] || !event.change.rate ||
          event.at > end)
        continue;
      const double next = event.change.rate->as_double();
      rate = to_seconds(end - event.at) <= bits / rate + 1e-11 ? std::max(rate, next) : next;
    }
    return rate;
  }

  const Experiment& experiment_;
  std::map<std::pair<NodeId, PortId>, Time> ends_;
};

void expect_all_delivered_once(const Experiment& experiment, const RunResult& result) {
  Bytes total = 0;
  for (std::size_t job = 0; job < experiment.jobs.size(); ++job) {
    total += result.jobs[job].total_bytes;
    EXPECT_EQ(result.jobs[job].wrong, experiment.jobs[job].settings.verify ? std::optional(0) : std::nullopt);
  }
  EXPECT_EQ(result.totals.nics.bytes_delivered, total);
  EXPECT_EQ(result.totals.nics.bytes_acknowledged, total);
}

TEST(Properties, EveryByteArrivesOnceAndNothingIsLeftBehind) {
  std::int64_t lossless_runs_that_paused = 0;
  for_random_scenarios([&](const RandomScenario& scenario) {
    const Experiment experiment = experiment_of(scenario.toml);
    Fabric fabric(experiment);
    Observer nobody;
    const Outcome outcome = VirtualEngine({.tap = RateWatcher(experiment)}).drive(fabric, nobody);
    ASSERT_EQ(outcome.status, Status::kCompleted) << outcome.reason;
    EXPECT_EQ(fabric.pools().frames_in_use(), 0);
    for (NodeId node = experiment.topology.host_count(); node < experiment.topology.node_count(); ++node) {
      EXPECT_EQ(fabric.switch_at(node).buffer_in_use(), 0);
    }
    const RunResult result = analyse(experiment, fabric.take_record(outcome));
    expect_all_delivered_once(experiment, result);
    if (!scenario.is_lossless) return;
    EXPECT_EQ(result.totals.drops, 0);
    EXPECT_EQ(result.totals.pause_lapses, 0);
    lossless_runs_that_paused += result.totals.pauses > 0 ? 1 : 0;
  });
  EXPECT_GT(lossless_runs_that_paused, static_cast<int>(property_seeds() / 15));
}

TEST(Properties, ResultsDoNotDependOnTheWindow) {
  for_random_scenarios([](const RandomScenario& scenario) {
    const std::string whole = all_figures(run(scenario.toml));
    EXPECT_EQ(whole, all_figures(run(scenario.toml, {}, {.window_divisor = 2})));
    EXPECT_EQ(whole, all_figures(run(scenario.toml, {}, {.window_divisor = 7})));
  });
}

TEST(Properties, NorDoTheTimesForWhichFlowsWereLimited) {
  const auto limits = [](const RunRecord& record) {
    std::vector<LimitTimes> times;
    for (const auto& node : record.nodes) {
      if (!node || !node->as_host) continue;
      for (const FlowRecord& flow : node->as_host->flows) times.push_back(flow.limited);
    }
    return times;
  };
  const Experiment experiment =
      experiment_of("topology.hosts = 2\nnic.window = '20KB'\n[[job]]\npattern = 'flows'\nsize = '1MB'\n");
  const std::vector<LimitTimes> whole = limits(record_of(experiment, {}));
  EXPECT_GT(whole.at(0)[static_cast<std::size_t>(Limit::kWindow)], Time{});
  EXPECT_EQ(whole, limits(record_of(experiment, {.window_divisor = 100})));
}

TEST(Properties, ResultsDoNotDependOnTheCores) {
  std::size_t turn = 0;
  for_random_scenarios([&](const RandomScenario& scenario) {
    if (++turn % 3 != 0) return;  // such small fabrics spend most of their time synchronising
    const Experiment experiment = experiment_of(scenario.toml);
    const RunRecord record = record_of(experiment, {.cores = turn % 8 == 0 ? 3U : 2U});
    EXPECT_EQ(all_figures(analyse(experiment, record)), all_figures(run(scenario.toml)));
    EXPECT_EQ(record.leaked_mbufs, std::nullopt);
  });
}

void expect_plausible(const GroupFigures& group) {
  EXPECT_EQ(group.unfinished, 0);
  for (const Statistics& each : {group.time_us, group.slowdown}) {
    EXPECT_LE(each.p50, each.p95 ? each.p95 : each.max);
    EXPECT_LE(each.p95, each.max);
  }
}

void expect_buckets_hold_every_flow(const JobResult& job) {
  const SizeResults& sizes = job.by_size.value();
  Bytes above = -1;
  std::int64_t count = 0;
  for (const SizeBucket& bucket : sizes.buckets) {
    expect_plausible(bucket);
    EXPECT_EQ(bucket.count, std::ranges::count_if(job.flows, [&](const FlowResult& flow) {
                return flow.size > above && flow.size <= bucket.up_to;
              }));
    above = bucket.up_to;
    count += bucket.count;
  }
  EXPECT_EQ(count, job.flows_finished);
  EXPECT_EQ(sizes.short_flows.count + sizes.long_flows.count, count);
}

TEST(Properties, EveryFlowIsInOneBucketAndNoIncastBeatsItsIdeal) {
  constexpr const char* kJobs = R"(
[[job]]
pattern = "poisson"
hosts = "0-1"
sizes = [["1B", 0], ["1KB", 0.3], ["1KB", 0.6], ["20KB", 1]]
load = 0.2
duration = "200us"
[[job]]
pattern = "poisson-incast"
total_size = "30001B"
per_second = 150000
duration = "100us"
)";
  std::size_t turn = 0;
  for_random_scenarios([&](const RandomScenario& scenario) {
    if (++turn % 3 != 0) return;
    const RunResult result = run(scenario.toml + kJobs);
    ASSERT_EQ(result.status, Status::kCompleted) << result.reason;
    expect_buckets_hold_every_flow(result.jobs[result.jobs.size() - 2]);
    const IncastResults& incasts = result.jobs.back().incasts.value();
    expect_plausible(incasts.measured);
    for (const IncastResult& incast : incasts.each) EXPECT_GE(incast.completion.time, incast.ideal);
    EXPECT_EQ(30001 * std::ssize(incasts.each), result.jobs.back().total_bytes);
    EXPECT_LE(result.queues.value().all.percentile(990), result.totals.queue_peak);
  });
}

TEST(Properties, TheShortCutsChangeNoResult) {
  for_random_scenarios([](const RandomScenario& scenario) {
    EXPECT_EQ(all_figures(run(scenario.toml, {}, {.takes_short_cuts = false})),
              all_figures(run(scenario.toml)));
  });
}

TEST(Properties, TheShortCutsKeepTheMarksOfManyPortsInALargeFabric) {
  constexpr const char* kFabric = R"(
topology = { kind = "leaf-spine", leaves = 9, hosts_per_leaf = 16, spines = 8 }
job.main = { pattern = "permutation", size = "200KB" }
)";
  for (const std::vector<std::string>& settings : std::vector<std::vector<std::string>>{
           {"switch.ecn.kmin=10KB", "switch.ecn.kmax=400KB", "switch.ecn.pmax=0.5"},
           {"switch.ecn.kmin=10KB", "switch.ecn.kmax=400KB", "switch.ecn.at=enqueue"},
           {"nic.transport=mrc"}}) {
    const RunResult result = run(kFabric, settings);
    EXPECT_GT(result.totals.ecn_marks, 0);
    EXPECT_EQ(all_figures(run(kFabric, settings, {.takes_short_cuts = false})), all_figures(result));
  }
}

TEST(Properties, TheResolvedScenarioRerunsTheSameRun) {
  for_random_scenarios([](const RandomScenario& scenario) {
    const std::string resolved = load_scenario(parse_document(scenario.toml, "test.toml")).resolved;
    EXPECT_EQ(all_figures(run(scenario.toml)), all_figures(run(resolved)));
  });
}

}  // namespace
}  // namespace sluice::test
