// The live poll loops, on one thread and with a made-up clock, so that stalls fall where the test puts them.
#include <gtest/gtest.h>

#include "cc/registry.hpp"
#include "engine/live/live_lcore.hpp"
#include "engine/packet/progress_reader.hpp"
#include "tests/support/random_scenario.hpp"
#include "tests/support/runs.hpp"

namespace sluice::test {
namespace {

struct Script {
  double dilation = 100;
  unsigned ring_frames = 1024;
  /// In every `period`, first the generator and then the switches stop for `stall`.
  Time period = 1s;
  Time stall{};
};

RunResult run_live(const std::string& toml, const std::vector<std::string>& assignments,
                   const Script& script) {
  const Experiment experiment = experiment_of(toml, assignments);
  Fabric fabric(experiment);

  LiveLcore generator(fabric, experiment.topology.host_nodes(), script.dilation);
  LiveLcore switches(fabric, experiment.topology.switch_nodes(), script.dilation);
  LiveLcore::connect(std::array{&generator, &switches}, {}, script.ring_frames);

  RunMonitor monitor(experiment, fabric.part());
  ProgressReader reader(fabric, generator.nodes());
  std::optional<Outcome> outcome;
  Time judgement = monitor.next_judgement({});
  for (Time now{}; !outcome; now += 250ns) {
    const Time phase = now % script.period - script.period / 10;
    if (phase < Time{} || phase >= script.stall) generator.step(now, judgement);
    if (phase < script.period / 2 || phase >= script.period / 2 + script.stall) switches.step(now);
    if (generator.time() < judgement) continue;
    outcome = monitor.judge(generator.time(), reader.read(generator.time()));
    judgement = monitor.next_judgement(generator.time());
  }
  const std::array timings{generator.timing(), switches.timing()};
  RunRecord record = fabric.take_record(*outcome);
  record.live = {script.dilation, judge_timing(timings, script.dilation, experiment.live.catch_up)};
  return analyse(experiment, record);
}

constexpr const char* kFourToOne = R"(
topology.hosts = 5
switch.buffer = "2MiB"
live.catch_up = "100us"
[[job]]
name = "f"
pattern = "flows"
size = "8MB"
verify = true
)";

TEST(Live, ShortStallsChangeNoResult) {
  for (const std::string cc : {"none", "dcqcn"}) {
    const RunResult expected = run(kFourToOne, {"nic.cc=" + cc});
    const RunResult live = run_live(kFourToOne, {"nic.cc=" + cc}, {.period = 1ms, .stall = 60us});
    EXPECT_EQ(live.jobs[0].time, expected.jobs[0].time);
    EXPECT_EQ(live.totals.pauses, expected.totals.pauses);
    EXPECT_EQ(live.totals.ecn_marks, expected.totals.ecn_marks);
    EXPECT_TRUE(live.live.value().timing.kept_up());
    EXPECT_NEAR(to_us(live.live.value().timing.worst_poll_gap), 100 * 60.25, 1);
  }
}

TEST(Live, EveryControllerAndMrcRunAsOnTheVirtualClock) {
  std::vector<std::vector<std::string>> cases{{"nic.transport=mrc"},
                                              {"nic.transport=mrc", "nic.routing=srv6", "topology.planes=2"}};
  for (const std::string& cc : algorithm_names()) cases.push_back({"nic.cc=" + cc});
  for (std::vector<std::string>& settings : cases) {
    settings.insert(settings.end(), {"job.f.size=2MB", "job.f.verify=false"});
    EXPECT_EQ(run_live(kFourToOne, settings, {.period = 200us, .stall = 40us}).jobs[0].time,
              run(kFourToOne, settings).jobs[0].time)
        << settings[0];
  }
}

TEST(Live, StallsThatOutlastAPauseLoseNothingAndAreReported) {
  for (const unsigned ring_frames : {8U, 1024U}) {
    for (const double dilation : {1.0, 100.0}) {
      const RunResult result = run_live(kFourToOne, {"nic.cc=none"}, {dilation, ring_frames, 2ms, 600us});
      EXPECT_EQ(result.status, Status::kCompleted);
      EXPECT_EQ(result.totals.drops, 0);
      EXPECT_EQ(result.totals.nics.retransmits, 0);
      EXPECT_EQ(result.jobs[0].wrong, 0);
      EXPECT_GT(result.totals.pause_lapses, 0);
      EXPECT_FALSE(result.live.value().timing.kept_up());
      EXPECT_EQ(result.findings.at(0).kind, "timing");
    }
  }
}

TEST(Live, AStallLeavesAFullLinksFramesLateOnlyForAWhile) {
  // 84 ms at line rate. Each lcore stops once, for a little longer than it may catch up.
  const RunResult result = run_live("topology.hosts = 2\nlive.catch_up = '100us'\n[[job]]\nsize = '1GB'\n",
                                    {}, {.dilation = 1, .period = 80ms, .stall = 200us});
  const LiveTiming& timing = result.live.value().timing;
  EXPECT_GT(timing.late_share, 0);
  EXPECT_TRUE(timing.kept_up()) << timing.late_share;
  EXPECT_EQ(result.totals.drops, 0);
}

TEST(Live, LosslessScenariosStayLosslessThroughStalls) {
  for (std::uint64_t seed = 1; seed <= 60; ++seed) {
    const RandomScenario scenario = random_scenario(seed);
    if (!scenario.is_lossless) continue;
    const RunResult result = run_live(scenario.toml, {"live.catch_up=20us"},
                                      {seed % 2 == 0 ? 1.0 : 10.0, seed % 3 == 0 ? 64U : 8U, 200us, 50us});
    ASSERT_EQ(result.status, Status::kCompleted) << scenario.toml;
    EXPECT_EQ(result.totals.drops, 0) << scenario.toml;
  }
}

TEST(LiveTiming, EachPartOfTheRuleCanFailARun) {
  const auto judge = [](const LcoreTiming& lcore) { return judge_timing({&lcore, 1}, 10, 2ms); };
  EXPECT_TRUE(
      judge({.elapsed = 100ms, .behind = 24ms, .lost = 900us, .frames = 1000, .late_frames = 9}).kept_up());
  EXPECT_FALSE(judge({.elapsed = 100ms, .lost = 1100us}).kept_up());
  EXPECT_FALSE(judge({.elapsed = 100ms, .behind = 26ms}).kept_up());
  EXPECT_FALSE(judge({.elapsed = 100ms, .frames = 1000, .late_frames = 11}).kept_up());
  // Working all the time for a fifth of the fabric time: 10 x 5 x 3, rounded up.
  EXPECT_EQ(judge({.elapsed = 100ms, .lost = 80ms, .working = 100ms}).suggested_dilation, 200);
}

}  // namespace
}  // namespace sluice::test
