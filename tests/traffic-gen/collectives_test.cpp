#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/runs.hpp"

namespace sluice::test {
namespace {

constexpr const char* kCollective = R"(
nic.cc = "none"
[[job]]
name = "c"
)";

struct CollectiveCase {
  std::string name;
  std::vector<std::string> keys;
  /// Of all ranks together, in buffers.
  std::function<int(int ranks)> buffers;
};

std::vector<CollectiveCase> collective_cases() {
  const auto twice = [](int ranks) { return 2 * (ranks - 1); };
  const auto once = [](int ranks) { return ranks - 1; };
  return {{"ring", {}, twice},
          {"tree", {"job.c.algorithm=tree"}, twice},
          {"halving", {"job.c.algorithm=halving-doubling"}, twice},
          {"hierarchical", {"job.c.algorithm=hierarchical"}, twice},
          {"scatter", {"job.c.pattern=reduce-scatter"}, once},
          {"gather", {"job.c.pattern=all-gather"}, once},
          {"broadcast", {"job.c.pattern=broadcast", "job.c.root=1"}, once},
          {"reduce", {"job.c.pattern=reduce", "job.c.root=1"}, once},
          {"pairs", {"job.c.pattern=send-receive"}, [](int ranks) { return ranks; }},
          {"even", {"job.c.pattern=all-to-all"}, once},
          {"skewed", {"job.c.pattern=all-to-all", "job.c.skew=1.5"}, once}};
}

RunResult run_collective(std::vector<std::string> keys, int ranks, Bytes size,
                         const std::vector<std::string>& more = {}, const VirtualOptions& options = {}) {
  keys.insert(keys.end(), {fmt::format("topology.hosts={}", ranks), fmt::format("job.c.size={}B", size)});
  keys.insert(keys.end(), more.begin(), more.end());
  return run(kCollective, keys, options);
}

class EachCollective : public testing::TestWithParam<CollectiveCase> {};
INSTANTIATE_TEST_SUITE_P(All, EachCollective, testing::ValuesIn(collective_cases()),
                         [](const auto& each) { return each.param.name; });

TEST_P(EachCollective, MovesExactlyTheBytesOfTheoryAndGetsTheRightResult) {
  for (const int ranks : {2, 3, 6, 8, 13}) {
    for (const Bytes size : {4, 52, 300'004}) {
      const RunResult result =
          run_collective(GetParam().keys, ranks, size, {"job.c.verify=true", "job.c.channels=3"});
      SCOPED_TRACE(fmt::format("{} ranks, {} B", ranks, size));
      EXPECT_EQ(result.status, Status::kCompleted);
      EXPECT_EQ(result.jobs[0].wrong, 0);
      EXPECT_EQ(result.totals.nics.bytes_delivered, size * GetParam().buffers(ranks));
      EXPECT_EQ(result.jobs[0].total_bytes, size * GetParam().buffers(ranks));
      EXPECT_LE(result.jobs[0].share_of_ideal.value(), 1 + 1e-9);
    }
  }
}

TEST_P(EachCollective, RepeatsInServersWithClearToSendWhateverTheWindows) {
  const std::vector<std::string> keys{"job.c.verify=true",          "job.c.clear_to_send=true",
                                      "job.c.iterations=3",         "nic.qps=2",
                                      "topology.gpus_per_server=3", "topology.server_delay=300ns"};
  const RunResult result = run_collective(GetParam().keys, 9, 400'004, keys);
  const JobResult& job = result.jobs[0];
  EXPECT_EQ(result.status, Status::kCompleted);
  EXPECT_EQ(job.wrong, 0);
  EXPECT_EQ(job.fabric_bytes + job.inside_bytes, 3 * 400'004 * GetParam().buffers(9));
  EXPECT_GT(job.inside_bytes, 0);
  EXPECT_EQ(job.iteration.value().count, 3 * 9);
  EXPECT_EQ(all_figures(result),
            all_figures(run_collective(GetParam().keys, 9, 400'004, keys, {.window_divisor = 3})));
}

TEST_P(EachCollective, AWrongBitIsFound) {
  bool done = false;
  const RunResult result = run_collective(GetParam().keys, 4, 64 * kKiB, {"job.c.verify=true"},
                                          {.tap = corrupt_one_frame(done, true)});
  EXPECT_GT(result.jobs[0].wrong, 0);
}

/// A full packet has 4096 B of payload and 82 B of overhead, and a 100G link takes 80 ps a byte.
double wire_us(double bytes) { return bytes * (4096 + 82) / 4096 * 80e-6; }

TEST(Collectives, AreWithinFivePercentOfTheirLatencyBandwidthModels) {
  constexpr Bytes kSize = 64 * kMiB;
  const double whole = wire_us(kSize);
  const double hop = 2 + wire_us(4096);  // two cables, and one packet stored in the switch
  const std::map<std::string, double> models{{"ring", 14 * (hop + whole / 8)},
                                             {"tree", 6 * hop + 2 * whole},
                                             {"halving", 6 * hop + 2 * whole * 7 / 8},
                                             {"hierarchical", 14 * (hop + whole / 8)},
                                             {"scatter", 7 * (hop + whole / 8)},
                                             {"gather", 7 * (hop + whole / 8)},
                                             {"broadcast", 7 * hop + whole},
                                             {"reduce", 7 * hop + whole},
                                             {"pairs", hop + whole},
                                             {"even", hop + whole * 7 / 8}};
  for (CollectiveCase each : collective_cases()) {
    if (each.name == "hierarchical") each.keys.emplace_back("job.c.group=4");
    if (each.name == "skewed") continue;
    EXPECT_NEAR(time_us(run_collective(each.keys, 8, kSize)) / models.at(each.name), 1, 0.05) << each.name;
  }
}

TEST(Collectives, ASkewedAllToAllWaitsForItsMostPopularRank) {
  // With a skew of 1, the first of four gets 1 / (1 + 1/2 + 1/3 + 1/4) = 0.48 from each of the three others.
  const RunResult result = run_collective({"job.c.pattern=all-to-all", "job.c.skew=1"}, 4, 10 * kMB);
  EXPECT_NEAR(static_cast<double>(std::ranges::max(result.jobs[0].flows, {}, &FlowResult::size).size), 4.8e6,
              4);
  EXPECT_NEAR(time_us(result) / wire_us(3 * 4.8e6), 1, 0.05);
}

TEST(Collectives, TheRingWinsForLargeMessagesAndTheTreeForSmallOnesOnManyRanks) {
  const std::vector<std::string> tree{"job.c.algorithm=tree"};
  EXPECT_LT(time_us(run_collective({}, 8, 16 * kMiB)) * 1.1, time_us(run_collective(tree, 8, 16 * kMiB)));
  // 126 hops against 12.
  EXPECT_GT(time_us(run_collective({}, 64, kKiB)), 8 * time_us(run_collective(tree, 64, kKiB)));
}

TEST(Collectives, ClearToSendCostsOneSmallMessageEachWay) {
  const std::vector<std::string> pairs{"job.c.pattern=send-receive"};
  const RunResult cleared = run_collective(pairs, 3, 4096, {"job.c.clear_to_send=true"});
  EXPECT_EQ(cleared.totals.nics.bytes_delivered, 3 * (4096 + 64));
  // The 64 B take 166 B on each of two links, and then their ACK of 86 B leaves ahead of the data.
  EXPECT_NEAR(time_us(cleared) - time_us(run_collective(pairs, 3, 4096)), 2 * (1 + 166 * 80e-6) + 86 * 80e-6,
              1e-9);
}

TEST(Collectives, ALongJobKeepsOnlyASampleOfItsMessages) {
  const JobResult job = run_collective({"job.c.iterations=1000", "job.c.keep_flows=1000"}, 4, 16).jobs[0];
  EXPECT_EQ(job.flows_finished, 1000 * 4 * 6);
  EXPECT_NEAR(static_cast<double>(job.flows.size()), 1000, 130);  // four standard deviations
}

TEST(Servers, WhatStaysInsideTakesTheirOwnLink) {
  const RunResult result =
      run(kOneFlow, {"topology.gpus_per_server=2", "topology.server_rate=800Gbps", "job.f.size=200KB"});
  EXPECT_NEAR(time_us(result), 1 + 2 + 1, 1e-9);
  EXPECT_EQ(result.totals.packet_hops, 0);
  EXPECT_EQ(result.jobs[0].inside_bytes, 200 * kKB);
  // Three senders share the receiver's end.
  EXPECT_NEAR(time_us(run(kOneFlow, {"topology.hosts=4", "topology.gpus_per_server=4",
                                     "topology.server_rate=800Gbps"})),
              1 + 300 + 1, 1e-9);
}

TEST(Servers, RingsAndHierarchiesUseEveryNicAndKeepToTheirRails) {
  for (const char* const algorithm : {"job.c.algorithm=ring", "job.c.algorithm=hierarchical"}) {
    const RunResult result =
        run(kCollective, {"topology.kind=rail", "topology.gpus_per_server=4", "job.c.size=16MiB", algorithm});
    // A ring of 16 crosses between servers at 4 of its links; the hierarchy has 4 rings of 4, on a quarter
    // each.
    const Bytes crossing = std::string_view(algorithm).ends_with("ring") ? 30 * kMiB * 4 : 6 * 16 * kMiB;
    EXPECT_EQ(result.jobs[0].fabric_bytes, crossing);
    EXPECT_EQ(result.jobs[0].inside_bytes, 30 * 16 * kMiB - crossing);
    for (const auto& entry : result.hosts) EXPECT_EQ(entry.second.bytes_delivered, crossing / 16);
    EXPECT_EQ(port_between(result, "leaf0", "spine0").frames, 0);
    EXPECT_EQ(port_between(result, "host6", "leaf2").peer, "leaf2");
    EXPECT_NEAR(time_us(result) / wire_us(static_cast<double>(crossing) / 16), 1, 0.1) << algorithm;
  }
}

}  // namespace
}  // namespace sluice::test
