// The controllers that have parts in receivers and switches, and long telemetry.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "tests/support/runs.hpp"
#include "wire/format/telemetry.hpp"

namespace sluice::test {
namespace {

constexpr const char* kEightToOne = R"(
topology.hosts = 9
job.f = { pattern = "flows", size = "4MB" }
)";

bool is_notice(const Frame& frame) {
  const Layout layout = parse_layout(frame.stored());
  return layout.bth != 0 && bth_of(frame.data(), layout).opcode == Opcode::kNotice;
}

TEST(Rccc, SendersGetThePaceOfTheReceiversLink) {
  for (const double pace : {0.99, 0.5}) {
    const RunResult result = run(kEightToOne, {"nic.cc=rccc", "nic.transport=mrc", "job.f.size=40MB",
                                               fmt::format("cc.rccc.pace={}", pace)});
    // MRC has 102 B on the wire besides the payload, and the tag 24.
    const double expected_us = 8 * 40e6 * (4096 + 102 + 24) / 4096 * 8 / (pace * 100e3);
    EXPECT_NEAR(time_us(result) / expected_us, 1, 0.003) << pace;
    EXPECT_GT(result.jobs[0].fairness, 0.9999);
  }
}

TEST(Rccc, ManyQueuePairsFillOneLink) {
  const RunResult result =
      run(kOneFlow, {"nic.cc=rccc", "nic.transport=mrc", "nic.qps=128", "job.f.size=50MB"});
  EXPECT_GT(result.jobs[0].share_of_ideal, 0.95);
}

TEST(Bolt, AFlowThatLostItsFirstWindowStillGrows) {
  const RunResult result =
      run(kEightToOne, {"nic.cc=bolt", "nic.transport=mrc", "topology.hosts=33", "job.f.size=256KB"});
  EXPECT_GT(result.totals.trims, 0);
  EXPECT_GT(result.jobs[0].share_of_ideal, 0.8);
}

TEST(Rccc, TwoJobsShareOneReceiversCredit) {
  const RunResult result = run(kEightToOne, {"nic.cc=rccc", "job.f.from=1-2", "job.g.pattern=flows",
                                             "job.g.from=3-4", "job.g.to=0", "job.g.size=4MB"});
  // Only the first windows, of 1.5 x 55 KB each, can queue.
  EXPECT_LT(result.totals.queue_peak, 4 * 90 * kKB);
}

TEST(Rccc, ALostGrantOrRequestIsMadeGood) {
  for (const std::string transport : {"rc", "irn", "mrc"}) {
    int lost = 0;
    const auto lose_for_a_while = [&](LinkEnd, Time at, const Frame& frame) {
      const bool loses = is_notice(frame) && at > 100us && at < 300us;
      lost += loses ? 1 : 0;
      return !loses;
    };
    const RunResult result =
        run(kEightToOne, {"nic.cc=rccc", "nic.transport=" + transport}, {.tap = lose_for_a_while});
    EXPECT_GT(lost, 8);
    // 2,650 us of data, the 200 us, and one doubled wait.
    EXPECT_LT(time_us(result), 2700 + 2 * 200) << transport;
  }
}

TEST(Rccc, MarksHoldCreditBackInAnOversubscribedFabric) {
  constexpr const char* kFourToOneUplink = R"(
topology = { kind = "leaf-spine", leaves = 2, spines = 1, hosts_per_leaf = 4 }
nic = { cc = "rccc", transport = "mrc" }
job.f = { pattern = "flows", from = "0-3", to = "4-7", size = "20MB" }
)";
  EXPECT_LT(4 * run(kFourToOneUplink).totals.trims,
            run(kFourToOneUplink, {"cc.rccc.follows_marks=false"}).totals.trims);
  // Each of the four keeps credit for 0.9 of a quarter of its link.
  EXPECT_GT(run(kFourToOneUplink).jobs[0].share_of_ideal, 0.9 / 4);
  EXPECT_TRUE(experiment_of(kFourToOneUplink).nics.front()->heeds_ecn());
  EXPECT_FALSE(experiment_of(kFourToOneUplink, {"topology.spines=4"}).nics.front()->heeds_ecn());
}

TEST(Bolt, ANoticeComesBackBeforeAnyAck) {
  Time notice = kNever;
  Time ack = kNever;
  const auto watch = [&](LinkEnd from, Time at, const Frame& frame) {
    Time& first = is_notice(frame) ? notice : ack;
    if (from.node == 9 && from.port == 8) first = earlier(first, at);
    return true;
  };
  run(kEightToOne, {"nic.cc=bolt", "topology.delay=10us"}, {.tap = watch});
  // The switch sends it as the first packets come, and the ACK only after the receiver's round trip.
  EXPECT_NEAR(to_us(notice), 10.35, 0.4);
  EXPECT_GT(to_us(ack), 30);
}

TEST(Bolt, TheQueueStaysNearItsThresholdAndTheLinkFull) {
  const RunResult result =
      run(kEightToOne, {"nic.cc=bolt", "nic.mtu=1024", "job.f.from=1-4", "job.f.size=40MB"});
  EXPECT_LT(result.totals.queue_p99, 16 * 1100);
  EXPECT_GT(result.jobs[0].share_of_ideal, 0.98);
  EXPECT_GT(result.jobs[0].fairness, 0.98);
}

TEST(Bolt, ItLeavesAnotherControllersTagsAlone) {
  const std::vector<std::string> rccc{"nic.cc=rccc",    "job.f.from=1-3", "job.g.pattern=flows",
                                      "job.g.from=4-7", "job.g.to=8",     "job.g.size=1MB"};
  std::vector<std::string> both = rccc;
  both.emplace_back("job.g.nic.cc=bolt");
  EXPECT_EQ(run(kEightToOne, both).jobs[0].time, run(kEightToOne, rccc).jobs[0].time);
}

/// Hosts 1 and 2 send to host 0, at the far end.
std::string chain_of(int switches) {
  std::string text =
      "job.f = { pattern = 'flows', size = '8MB', verify = true }\n[topology]\nkind = 'custom'\nhosts = "
      "3\nswitches = [";
  for (int index = 0; index < switches; ++index) text += fmt::format("'s{}', ", index);
  text += fmt::format(
      "]\nlink = [{{ between = ['host1', 's0'] }}, {{ between = ['host2', 's0'] }}, "
      "{{ between = ['host0', 's{}'], rate = '25Gbps' }}",
      switches - 1);
  for (int index = 1; index < switches; ++index)
    text += fmt::format(", {{ between = ['s{}', 's{}'] }}", index - 1, index);
  return text + "]\n";
}

TEST(Telemetry, ALongPathTellsOfItsLastHop) {
  for (const int switches : {5, 6, 16}) {
    for (const std::string cc : {"hpcc", "powertcp"}) {
      std::size_t most_hops = 0;
      const auto count = [&](LinkEnd, Time, const Frame& frame) {
        telemetry::Hops hops;
        const auto header = frame.stored().subspan(parse_layout(frame.stored()).telemetry);
        most_hops = std::max(most_hops, telemetry::read_hops(header, hops).size());
        return true;
      };
      const RunResult result =
          run(chain_of(switches), {"nic.cc=" + cc, "nic.ip=ipv6", "nic.vlan=7"}, {.tap = count});
      EXPECT_EQ(most_hops, switches);
      EXPECT_EQ(result.jobs[0].wrong, 0);
      // Blind to that hop, the senders would keep all of their windows there, of over 150 KB each.
      EXPECT_LT(result.queues.value().busiest.front().percentile(500), 30 * kKB) << cc << " " << switches;
    }
  }
  EXPECT_THAT(
      [] { run(chain_of(17), {"nic.cc=hpcc"}); },
      testing::ThrowsMessage<InputError>(testing::HasSubstr("of 16 switches, and a path here has 17")));
}

}  // namespace
}  // namespace sluice::test
