// Repairs that spare go-back-N: IRN, link-level retry, and a switch's own way round a dead port.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/runs.hpp"

namespace sluice::test {
namespace {

/// Loses these of host 1's frames, counting from 1.
VirtualOptions losing(std::set<int> numbers) {
  return {.tap = [numbers = std::move(numbers), count = 0](LinkEnd from, Time, const Frame&) mutable {
    return from.node != 1 || !numbers.contains(++count);
  }};
}

const std::vector<std::string> kIrn{"nic.transport=irn", "nic.cc=none", "job.f.size=409600B",
                                    "job.f.verify=true"};

TEST(Irn, OnlyTheLostPacketsComeAgainWithinARoundTrip) {
  const double usual_us = time_us(run(kOneFlow, kIrn));
  const RunResult result = run(kOneFlow, kIrn, losing({20, 21, 25}));
  EXPECT_EQ(result.totals.nics.retransmits, 3);
  EXPECT_EQ(result.totals.nics.duplicates, 0);
  EXPECT_EQ(result.totals.nics.timeouts, 0);
  EXPECT_EQ(result.jobs[0].wrong, 0);
  EXPECT_LT(time_us(result), usual_us + 2 * 4.7);
}

TEST(Irn, TheTimeoutIsShortWithUpToThreePacketsOut) {
  const double usual_us = time_us(run(kOneFlow, kIrn));
  EXPECT_NEAR(time_us(run(kOneFlow, kIrn, losing({98, 99, 100}))) - usual_us, 100, 6);
  EXPECT_NEAR(time_us(run(kOneFlow, kIrn, losing({97, 98, 99, 100}))) - usual_us, 320, 6);
}

TEST(Irn, ItKeepsABandwidthDelayProductOutAndFillsTheLink) {
  EXPECT_GT(run(kOneFlow, {"nic.transport=irn"}).jobs[0].share_of_ideal, 0.999);
  const RunResult result = run(kOneFlow, {"nic.transport=irn", "nic.cc=none", "topology.hosts=9"});
  // A round trip of 4.69 us holds 14 packets. Each of 8 senders has those and one, and the path holds 14.
  EXPECT_NEAR(static_cast<double>(result.totals.queue_peak.value()) / 4170, 8 * 15 - 14, 8);
  EXPECT_EQ(result.totals.pauses, 0);
}

TEST(Irn, AnIncastFarOverTheBufferEnds) {
  const RunResult result =
      run(kOneFlow, {"nic.transport=irn", "topology.hosts=257", "switch.buffer=2MB", "job.f.size=100KB"});
  EXPECT_EQ(result.status, Status::kCompleted);
  EXPECT_GT(result.totals.nics.timeouts, 256);
}

TEST(Irn, OnlyTheLongestWaitsCountAsTries) {
  const RunResult result =
      run(kOneFlow, {"nic.transport=irn", "topology.loss=1", "job.f.size=1KB", "nic.retry_limit=0"});
  EXPECT_EQ(result.status, Status::kFailed);
  // From 0.1 ms, eight waits are below 20 ms. The next is the one try.
  EXPECT_EQ(result.totals.nics.timeouts, 8 + 1);
}

TEST(LinkRetry, AnErrorCostsOneRoundTripOfItsLinkAndNoResend) {
  constexpr const char* kOneBadLink = R"(
job.f = { pattern = "flows", size = "50MB" }
[topology]
kind = "custom"
hosts = 2
switches = ["s"]
link = [{ between = ["host1", "s"], delay = "3us", loss = 0.01, link_retry = true }, { between = ["host0", "s"] }]
)";
  const RunResult result = run(kOneBadLink);
  const auto replays = static_cast<double>(port_between(result, "host1", "s").counters.link_replays);
  // 12,208 packets, at 0.01 / 0.99 each, with a deviation of 11.
  EXPECT_NEAR(replays, 123, 33);
  EXPECT_NEAR(time_us(result) - to_us(result.jobs[0].ideal), replays * (6 + 0.334), 13);
  EXPECT_EQ(result.totals.drops + result.totals.nics.retransmits, 0);
}

TEST(LinkRetry, APausedIncastLosesNothing) {
  const RunResult result = run(kOneFlow, {"topology.hosts=17", "topology.loss=1%", "topology.link_retry=true",
                                          "switch.buffer=6MB", "nic.cc=none", "job.f.size=4MB"});
  EXPECT_GT(result.totals.pauses, 1000);
  EXPECT_EQ(result.totals.drops, 0);
}

TEST(LinkRetry, ALinkThatLosesAllGivesUpAfterSevenReplays) {
  const RunResult result = run(kOneFlow, {"topology.loss=1", "topology.link_retry=true", "job.f.size=100KB"});
  EXPECT_EQ(result.status, Status::kFailed);
  EXPECT_EQ(result.totals.link_replays, 7);
}

TEST(Failover, ASwitchLeavesItsOwnDeadPortAtOnce) {
  constexpr const char* kUplinkFails = R"(
topology = { kind = "leaf-spine", leaves = 2, spines = 3, hosts_per_leaf = 2, reroute_delay = "1s" }
nic = { transport = "rc-ooo", qps = 8, cc = "none" }
job.f = { pattern = "flows", from = "0-1", to = "2-3", size = "4MB" }
event = [{ at = 0, link = ["leaf0", "spine1"], state = "down" }]
run.limit = "300us"
)";
  for (const std::string balance :
       {"ecmp", "spray", "spray-random", "flowlet", "adaptive", "drill", "weighted", "conga", "conweave"}) {
    const RunResult result = run(kUplinkFails, {"switch.balance=" + balance});
    EXPECT_EQ(port_between(result, "leaf0", "spine1").frames, 0) << balance;
    // The other leaf knows nothing of it, and its spine has no other way.
    EXPECT_EQ(result.totals.drops, port_between(result, "spine1", "leaf0").frames) << balance;
    EXPECT_GT(port_between(result, "leaf0", "spine0").frames, 0) << balance;
  }
}

}  // namespace
}  // namespace sluice::test
