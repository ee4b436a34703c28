// What must hold of the figures, findings and advice of any scenario that leaves its settings to their
// defaults.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "analysis/report/csv_tables.hpp"
#include "core/quantity.hpp"
#include "model/traffic_class.hpp"
#include "testbed/advice_trials.hpp"
#include "tests/support/everyday_scenario.hpp"
#include "tests/support/random_scenario.hpp"
#include "tests/support/runs.hpp"

namespace sluice::test {
namespace {

struct EverydayRun {
  explicit EverydayRun(EverydayScenario drawn)
      : scenario(std::move(drawn)), experiment(experiment_of(scenario.toml)), result(run_once(experiment)) {}

  EverydayScenario scenario;
  Experiment experiment;
  RunResult result;
};

/// Nothing may drop a frame or let one overtake another.
bool is_lossless_single_path(const EverydayRun& base) {
  const auto keeps_order = [](const Job& job) {
    return job.is_lossless && !job.nics.front()->paths->needs().sprays;
  };
  return !base.scenario.has_faults && base.experiment.leaf_settings(0).balance->follows_hash &&
         std::ranges::all_of(base.experiment.jobs, keeps_order);
}

void expect_sound_figures(const EverydayRun& base) {
  for (const JobResult& job : base.result.jobs) {
    EXPECT_GE(job.time.value_or(kNever), job.ideal) << job.name;
    for (const FlowResult& flow : job.flows) ASSERT_GE(flow.slowdown(), 1) << job.name;
  }
  if (!is_lossless_single_path(base)) return;
  EXPECT_EQ(base.result.status, Status::kCompleted) << base.result.reason;
  EXPECT_EQ(base.result.totals.drops, 0);
  EXPECT_EQ(base.result.totals.nics.timeouts, 0);
  EXPECT_EQ(base.result.totals.nics.retransmits, 0);
}

void expect_late_event_to_change_nothing(const EverydayRun& base) {
  // A run is over at the first 100 us after its last job.
  const Time after = (base.result.duration / 100us + 1) * 100us + 1ns;
  const std::string late = fmt::format("{}at = \"{}\"\n", base.scenario.event, format_time(after));
  EXPECT_TRUE(all_figures(run(base.scenario.toml + late)) == all_figures(base.result)) << late;
}

void expect_bystander_to_change_nothing(const EverydayRun& base) {
  SCOPED_TRACE(base.scenario.bystander);
  // Left to itself, a fabric of IRN turns PFC on for a job on another transport.
  const bool is_irn = std::ranges::all_of(base.experiment.jobs, [](const Job& job) {
    return job.nics.front()->settings.transport.name() == "irn";
  });
  const std::string text =
      (is_irn ? "preset = \"irn\"\n" : "") + base.scenario.toml + base.scenario.bystander;
  const Experiment more = experiment_of(text);
  for (std::size_t index = 0; index < base.experiment.jobs.size(); ++index) {
    const Job& job = base.experiment.jobs[index];
    job.for_each_pair([&](Rank from, Rank to) {
      if (more.servers.joins(job.hosts[from], job.hosts[to])) return;
      const auto timeout_in = [&](const Job& each) {
        return timers_for(*each.nics[from], each.paths->between(each.hosts[from], each.hosts[to]), {})
            .timeout;
      };
      ASSERT_EQ(more.jobs[index].base_rtt(from, to), job.base_rtt(from, to));
      ASSERT_EQ(timeout_in(more.jobs[index]), timeout_in(job));
    });
  }
  // A larger frame takes a little more of the switches' buffers for headroom, and what then happens differs
  // by chance. So it does where the jobs' packets change their class.
  if (more.largest_frame != base.experiment.largest_frame ||
      more.jobs.front().lane() != base.experiment.jobs.front().lane())
    return;
  const RunResult result = run_once(more);
  for (std::size_t index = 0; index < base.result.jobs.size(); ++index) {
    EXPECT_EQ(result.jobs[index].time, base.result.jobs[index].time);
    EXPECT_EQ(result.jobs[index].ideal, base.result.jobs[index].ideal);
  }
}

/// Returns how many pieces it tried.
int expect_advice_to_hurt_no_job(const EverydayRun& base, Trying trying) {
  RunResult result = base.result;
  review_advice(
      result, base.experiment, trying,
      [&](const std::vector<std::string>& more) { return experiment_of(base.scenario.toml, more); },
      [](const Experiment& changed) { return run_once(changed); });
  int count = 0;
  for (const Finding& finding : result.findings) {
    for (const Advice* advice : finding.offered()) {
      const RunResult advised = run(base.scenario.toml, advice->settings);
      ++count;
      for (std::size_t index = 0; index < result.jobs.size(); ++index) {
        if (const std::optional<Time> before = result.jobs[index].time) {
          EXPECT_LE(to_us(advised.jobs[index].time.value_or(kNever)), 1.05 * to_us(*before))
              << finding.text << " " << advice->as_options();
        }
      }
    }
  }
  return count;
}

void expect_invariants(Operations operations, std::uint64_t seeds) {
  std::array<int, 3> counts{};
  auto& [lossless, advice_by_evidence, advice_by_trial] = counts;
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    SCOPED_TRACE(everyday_scenario(seed, operations).toml);
    const EverydayRun base(everyday_scenario(seed, operations));
    expect_sound_figures(base);
    lossless += is_lossless_single_path(base) ? 1 : 0;
    // A long run offers only what its evidence shows, so that must hold by itself.
    advice_by_evidence += expect_advice_to_hurt_no_job(base, Trying::kNone);
    advice_by_trial += expect_advice_to_hurt_no_job(base, Trying::kIfShort);
    if (base.result.status != Status::kCompleted) continue;
    expect_late_event_to_change_nothing(base);
    expect_bystander_to_change_nothing(base);
  }
  testing::Test::RecordProperty("advice_by_evidence", advice_by_evidence);
  testing::Test::RecordProperty("advice_by_trial", advice_by_trial);
  testing::Test::RecordProperty("lossless", lossless);
  EXPECT_GT(lossless, 0);
  EXPECT_GT(advice_by_trial, 0);
}

TEST(Invariants, HoldUnderDefaultSettings) { expect_invariants(Operations::kWrite, property_seeds()); }

TEST(Invariants, HoldWithAnyOperation) {
  expect_invariants(Operations::kAny, std::max<std::uint64_t>(property_seeds() / 2, 30));
}

}  // namespace
}  // namespace sluice::test
