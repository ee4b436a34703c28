// Training steps and their neighbours.
#include <gmock/gmock.h>

#include <cmath>

#include "core/portable_math.hpp"
#include "testbed/run.hpp"
#include "tests/support/runs.hpp"

namespace sluice::test {
namespace {

constexpr const char* kTraining = R"(
topology.hosts = 4
[[job]]
name = "t"
pattern = "training"
size = "8MiB"
bucket = "2MiB"
forward = "1ms"
backward = "2ms"
)";

StepResult step_of(const std::vector<std::string>& keys) { return run(kTraining, keys).jobs[0].step.value(); }

/// A ring all-reduce on four ranks sends one and a half buffers.
double ring_us(double size) { return 1.5 * size * 4178 / 4096 * 80e-6; }

TEST(Training, OnlyTheLastBucketIsExposedUnlessOverlapIsOff) {
  const StepResult step = step_of({"job.t.iterations=2", "job.t.optimizer=100us"});
  EXPECT_EQ(step.compute, 3100us);
  EXPECT_NEAR(to_us(step.exposed), ring_us(2 * kMiB), 10);
  EXPECT_EQ(step.time, step.compute + step.exposed);
  EXPECT_NEAR(to_us(step_of({"job.t.overlap=false"}).exposed), ring_us(8 * kMiB), 40);
  // With too short a backward pass, all after the first bucket's quarter of it is the network's time.
  EXPECT_NEAR(to_us(step_of({"job.t.backward=100us"}).time), 1025 + ring_us(8 * kMiB), 40);
}

TEST(Training, AStragglerSetsThePaceAndIsNamed) {
  const StepResult step = step_of({"job.t.stragglers=2", "job.t.straggler_slowdown=2"});
  EXPECT_EQ(step.slowest_rank, 2);
  EXPECT_EQ(step.compute, 6ms);
  EXPECT_NEAR(to_us(step.exposed), ring_us(2 * kMiB), 30);
}

TEST(Training, JitterMakesEachStepWaitForTheSlowestOfItsRanks) {
  // The largest of four even draws averages 4/5.
  const StepResult step = step_of({"job.t.jitter=0.5", "job.t.size=4B", "job.t.iterations=400"});
  EXPECT_NEAR(to_us(step.time), 3000 * (1 + 0.5 * 0.8), 60);
  EXPECT_LT(step.exposed, 20us);
}

TEST(Training, APipelineHasItsBubble) {
  // m microbatches through p stages take m + p - 1 slots (Narayanan et al., 2021, section 2.2).
  const StepResult step =
      step_of({"job.t.pipeline_parallel=4", "job.t.microbatches=8", "job.t.activations=4KB"});
  EXPECT_EQ(step.compute, 3000us / 8 * (8 + 4 - 1));
  EXPECT_LT(step.exposed, 60us);
}

TEST(Training, AllThreeKindsOfParallelismMoveWhatTheyShould) {
  const RunResult result = run(
      kTraining, {"topology.hosts=12", "topology.gpus_per_server=2", "job.t.tensor_parallel=2",
                  "job.t.pipeline_parallel=2", "job.t.microbatches=3", "job.t.layers=5",
                  "job.t.activations=100KB", "job.t.size=1MB", "job.t.bucket=300KB", "job.t.verify=true"});
  EXPECT_EQ(result.jobs[0].wrong, 0);
  // 6 pairs of shards, 3 microbatches; 5 layers with 4 all-reduces of 2 buffers, and an all-gather of 1.
  EXPECT_EQ(result.jobs[0].inside_bytes, 100 * kKB * 6 * 3 * (5 * 4 * 2 + 1));
  // 6 ranks pass half of each microbatch on and back; 4 groups of 3 replicas.
  EXPECT_EQ(result.jobs[0].fabric_bytes, 50 * kKB * 6 * 3 * 2 + kMB * 4 * 4);
}

TEST(Training, ShardsSplitTheActivationsAndTheNextStageGathersThem) {
  const std::string two_stages = R"(
    topology = { kind = "rail", servers = 2 }
    job.t = { pattern = "training", size = 0, tensor_parallel = 8, pipeline_parallel = 2, activations = "8MB" })";
  // In each of 2 stages, 4 layers with 4 all-reduces of 14 buffers.
  constexpr Bytes kSummed = 8 * kMB * 2 * 4 * 4 * 14;
  const JobResult split = run(two_stages).jobs[0];
  EXPECT_EQ(split.fabric_bytes, 2 * (8 * kMB));
  EXPECT_EQ(split.inside_bytes, kSummed + 8 * kMB * 2 * 7);
  const JobResult whole = run(two_stages, {"job.t.scatter_gather=false"}).jobs[0];
  EXPECT_EQ(whole.fabric_bytes, 8 * kMB * 2 * 8);
  EXPECT_EQ(whole.inside_bytes, kSummed);
  const JobResult odd = run(two_stages, {"job.t.activations=1003B", "job.t.verify=true"}).jobs[0];
  EXPECT_EQ(odd.fabric_bytes, 2 * 1003);
  EXPECT_EQ(odd.wrong, 0);
}

TEST(Training, EveryPlacementKeepsATensorGroupInItsServer) {
  const std::string servers = R"(
    topology = { kind = "rail", servers = 4, hosts_per_leaf = 2 }
    job.t = { pattern = "training", size = "4MiB", tensor_parallel = 8, activations = "64KiB" })";
  for (const std::string placement : {"job.t.placement=random", "job.t.placement=scatter"}) {
    // Only the gradients cross: 8 rings of 4 replicas, each of which moves 6 buffers.
    EXPECT_EQ(run(servers, {placement}).jobs[0].fabric_bytes, 4 * kMiB * 8 * 6) << placement;
    for (const HostId shards : {2U, 4U}) {
      const std::vector<HostId> hosts =
          experiment_of(servers, {placement, "job.t.tensor_parallel=" + std::to_string(shards)})
              .jobs[0]
              .hosts;
      EXPECT_FALSE(std::ranges::is_sorted(hosts)) << placement;
      for (Rank rank = 0; rank < hosts.size(); ++rank)
        EXPECT_EQ(hosts[rank] / 8, hosts[rank - rank % shards] / 8);
    }
  }
}

RunResult run_with_sides(const std::string& toml, const std::vector<std::string>& keys) {
  return sluice::run(experiment_of(toml, keys));
}

TEST(Training, ScalingEfficiencyIsTheRatioOfStepTimes) {
  const JobResult job = run_with_sides(kTraining, {"job.t.scaling=[4, 2]", "job.t.overlap=false"}).jobs[0];
  ASSERT_EQ(job.scaling.size(), 2);
  EXPECT_EQ(job.scaling[0].efficiency, 1);
  EXPECT_NEAR(job.scaling[1].efficiency.value(),
              (3000 + ring_us(8 * kMiB) / 1.5) / (3000 + ring_us(8 * kMiB)), 0.01);
}

TEST(Neighbours, TwoRingsOnOneUplinkAreEachSlowerThanAlone) {
  const RunResult result = run_with_sides(R"(
    topology = { kind = "dumbbell", hosts = 8 }
    nic.cc = "none"
    run.alone = true
    job.a = { hosts = "0,1,4,5", size = "32MiB" }
    job.b = { hosts = "2,3,6,7", size = "32MiB", start = "1ms" })",
                                          {});
  // The link is never idle, so the second ends when it has carried both. The first shares it for all but 1
  // ms.
  const double alone = ring_us(32 * kMiB);
  for (const JobResult& job : result.jobs) EXPECT_NEAR(to_us(job.alone.value().time) / alone, 1, 0.02);
  EXPECT_NEAR(result.jobs[1].alone.value().slowdown.value(), (2 * alone - 1000) / alone, 0.01);
  EXPECT_THAT(result.jobs[0].alone.value().slowdown.value(),
              testing::AllOf(testing::Gt(1.5), testing::Lt(2)));
}

TEST(Neighbours, RequestsOnAnIdleFabricTakeTheirRoundTrip) {
  const std::vector<std::string> keys{"job.f.pattern=inference", "job.f.request=1KB",    "job.f.response=2KB",
                                      "job.f.service=10us",      "job.f.duration=100ms", "job.f.verify=true"};
  const JobResult job = run(kOneFlow, keys).jobs[0];
  const LatencyTimes latency = job.latency.value();
  EXPECT_NEAR(static_cast<double>(latency.count), 1000, 130);
  EXPECT_NEAR(to_us(latency.p50), 10 + 4 + 2 * (1102 + 2102) * 80e-6, 0.015);
  EXPECT_EQ(latency.share_met, 1);
  EXPECT_EQ(job.wrong, 0);
  std::vector<std::string> strict = keys;
  strict.emplace_back("job.f.target=14us");
  EXPECT_EQ(run(kOneFlow, strict).jobs[0].latency.value().share_met, 0);
}

TEST(Neighbours, LatencyPercentilesAreWithinAThousandth) {
  LatencyHistogram latencies;
  for (int sample = 1; sample <= 10'000; ++sample) latencies.add(sample * 1ns, 9us);
  EXPECT_EQ(latencies.within_target(), 9000);
  for (const int share : {500, 990, 999}) {
    EXPECT_GE(latencies.percentile(share), share * 10ns);
    EXPECT_LE(latencies.percentile(share), Time{share * 10ns} * 1001 / 1000);
  }
}

TEST(Neighbours, CheckpointsComeAtTheirInterval) {
  const JobResult job =
      run(kOneFlow, {"topology.hosts=6", "job.f.pattern=checkpoint", "job.f.to=0,1", "job.f.size=10KB"})
          .jobs[0];
  ASSERT_EQ(job.flows.size(), 4 * 3);
  for (const FlowResult& flow : job.flows) {
    EXPECT_EQ(flow.to, flow.from % 2);
    EXPECT_THAT(flow.start, testing::AnyOf(0ms, 10ms, 20ms));
  }
}

TEST(Neighbours, APermutationGivesEachHostOneFlowEachWay) {
  const RunResult result =
      run(kOneFlow, {"topology.hosts=9", "job.f.pattern=permutation", "job.f.size=10KB"});
  for (const auto& entry : result.hosts) {
    EXPECT_EQ(entry.second.bytes_delivered, 10 * kKB);
    EXPECT_EQ(entry.second.bytes_acknowledged, 10 * kKB);
  }
}

TEST(Neighbours, PoissonFlowsOfferTheirLoadWithExponentialGaps) {
  const JobResult job = run(kOneFlow, {"job.f.pattern=poisson", "job.f.hosts=0", "job.f.to=1",
                                       "job.f.size=2500B", "job.f.load=20%", "job.f.duration=4ms"})
                            .jobs[0];
  // One each microsecond, and a share 1/e of the gaps is longer than that.
  EXPECT_NEAR(static_cast<double>(job.flows.size()), 4000, 250);
  double long_gaps = 0;
  for (std::size_t index = 1; index < job.flows.size(); ++index)
    long_gaps += job.flows[index].start - job.flows[index - 1].start > 1us ? 1 : 0;
  EXPECT_NEAR(long_gaps / static_cast<double>(job.flows.size()), std::exp(-1), 0.03);
}

TEST(PortableMath, AgreesWithTheLibrary) {
  for (const double value : {1e-16, 0.3, 0.5, 1.0, 1.5, 1024.0, 1e6}) {
    EXPECT_NEAR(portable_log(value), std::log(value), 1e-14);
    EXPECT_NEAR(portable_exp(std::log(value)) / value, 1, 1e-14);
  }
}

}  // namespace
}  // namespace sluice::test
