// Controllers, path choosers, transports and balancers, together in a fabric.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "cc/registry.hpp"
#include "tests/support/bytes.hpp"
#include "tests/support/frames.hpp"
#include "tests/support/runs.hpp"
#include "wire/format/pfc.hpp"
#include "wire/icrc.hpp"

namespace sluice::test {
namespace {

constexpr std::array kTransportNames{"rc", "rc-ooo", "irn", "mrc"};
constexpr const char* kTwoLeaves = R"(
topology = { kind = "leaf-spine", leaves = 2, spines = 4, hosts_per_leaf = 3 }
[[job]]
name = "f"
pattern = "flows"
from = "3-5"
)";

TEST(Combinations, EachFinishesWithTheRightDataOrIsRefusedWithAReason) {
  int refused = 0;
  const auto attempt = [&](const std::vector<std::string>& choices) {
    std::vector<std::string> settings{"job.f.size=150KB", "job.f.verify=true", "topology.loss=0.002",
                                      "switch.buffer=1MB"};
    settings.insert(settings.end(), choices.begin(), choices.end());
    SCOPED_TRACE(fmt::format("{}", fmt::join(choices, " ")));
    try {
      const RunResult result = run(kTwoLeaves, settings);
      EXPECT_EQ(result.status, Status::kCompleted) << result.reason;
      EXPECT_EQ(result.jobs[0].wrong, 0);
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::AnyOf(testing::HasSubstr("must keep to one path"),
                                               testing::HasSubstr("sends probes")));
      ++refused;
    }
  };
  for (const std::string& cc : algorithm_names()) {
    for (const std::string& paths : path_algorithm_names()) {
      for (const std::string transport : kTransportNames) {
        for (const std::string balance : {"ecmp", "spray", "spray-random", "flowlet", "adaptive"})
          attempt({"nic.cc=" + cc, "nic.paths=" + paths, "nic.transport=" + transport,
                   "switch.balance=" + balance});
      }
    }
  }
  // HPCC and PowerTCP each run in 4 x 2 of their 80; the chooser "mrc" is refused with 3 transports, for the
  // other 8 controllers.
  EXPECT_EQ(refused, 2 * (80 - 8) + 8 * 3 * 5);
}

TEST(Combinations, CoalescedAcksAndASmallWindowStopNone) {
  for (const std::string& cc : algorithm_names()) {
    for (const std::string transport : kTransportNames) {
      const RunResult result =
          run(kOneFlow, {"nic.cc=" + cc, "nic.transport=" + transport, "nic.paths=single", "nic.mtu=1000",
                         "nic.ack_every=20", "nic.window=8KB", "job.f.size=21KB"});
      EXPECT_EQ(result.totals.nics.timeouts, 0) << cc << " " << transport;
      EXPECT_LT(time_us(result), 20) << cc << " " << transport;  // three windows, of a round trip each
    }
  }
}

TEST(Combinations, LosingAnyOneFrameStopsNone) {
  for (const std::string& cc : algorithm_names()) {
    for (const std::string transport : kTransportNames) {
      const std::vector<std::string> settings{"nic.cc=" + cc, "nic.transport=" + transport,
                                              "nic.paths=single", "job.f.size=12KB", "job.f.verify=true"};
      // The first loss may draw a NAK, and the second then takes that or whatever else follows.
      for (int first = 0; first < 8; ++first) {
        for (const int second : {first, first + 1, first + 3, first + 4}) {
          int count = -1;
          const RunResult result = run(kOneFlow, settings, {.tap = [&](LinkEnd from, Time, const Frame&) {
                                         return from.node == 2 || (++count != first && count != second);
                                       }});
          ASSERT_EQ(result.status, Status::kCompleted)
              << cc << " " << transport << " " << first << " " << second;
          EXPECT_EQ(result.jobs[0].wrong, 0);
        }
      }
    }
  }
}

TEST(SlowReceiver, PfcAndDcqcnEachDoTheirPart) {
  const std::string half_rate = std::string(kOneFlow) +
                                "size = '50MB'\n[switch]\nbuffer = '2MiB'\necn = { kmin = '10KB', kmax = "
                                "'40KB' }\n[[event]]\nlink = ['host0', 'switch0']\nrate = '50Gbps'";
  const auto totals = [&](const std::string& flow_control, const std::string& cc) {
    // With neither, go-back-N resends most of a long flow many times over.
    const std::string size = flow_control == "none" && cc == "none" ? "5MB" : "50MB";
    const RunResult result =
        run(half_rate, {"switch.flow_control=" + flow_control, "nic.cc=" + cc, "job.f.size=" + size});
    EXPECT_EQ(result.status, Status::kCompleted);
    return std::array{result.totals.drops > 0, result.totals.pauses > 0, result.totals.nics.cnps > 0};
  };
  EXPECT_THAT(totals("none", "none"), testing::ElementsAre(true, false, false));
  EXPECT_THAT(totals("pfc", "none"), testing::ElementsAre(false, true, false));
  EXPECT_THAT(totals("none", "dcqcn"), testing::ElementsAre(false, false, true));
  EXPECT_THAT(totals("pfc", "dcqcn"), testing::ElementsAre(false, false, true));
}

TEST(Telemetry, EachSwitchAddsItsRateAndQueueAndTheAckBringsThemBack) {
  std::vector<ByteVector> to_receiver;
  std::vector<ByteVector> to_sender;
  const auto tap = [&](LinkEnd from, Time, const Frame& frame) {
    if (from.port == 0 && (from.node == 6 || from.node == 7))
      (from.node == 6 ? to_receiver : to_sender).push_back(whole_bytes(frame));
    return true;
  };
  const RunResult result = run(
      kTwoLeaves,
      {"nic.cc=hpcc", "job.f.from=3", "job.f.size=8192B", "topology.fabric_rate=25Gbps", "job.f.verify=true"},
      {.tap = tap});
  ASSERT_EQ(result.totals.drops, 0);  // so the ICRC held
  ASSERT_EQ(std::pair(to_receiver.size(), to_sender.size()), std::pair(2UL, 2UL));
  const auto field = [](const ByteVector& frame, std::size_t hop, unsigned shift, unsigned bits) {
    return load_big_u64(&frame[16 + 8 * hop]) >> shift & ((1U << bits) - 1);
  };
  EXPECT_EQ(load_big_u32(&to_receiver[1][12]), 0x88B60003);
  EXPECT_EQ(field(to_receiver[1], 0, 54, 10), 3 << 7U | 25);
  EXPECT_EQ(field(to_receiver[1], 2, 54, 10), 3 << 7U | 100);
  // The second left right behind the first, which is 4096 + 98 + 44 B on the wire.
  EXPECT_NEAR(static_cast<double>(field(to_receiver[1], 0, 32, 22) - field(to_receiver[0], 0, 32, 22)),
              4238 / 8.0, 1);
  EXPECT_EQ(field(to_receiver[1], 0, 14, 18), 4238 / 128);
  EXPECT_EQ(load_big_u32(&to_sender[1][12]), 0x88B60103);
  EXPECT_TRUE(std::equal(&to_sender[1][16], &to_sender[1][56], &to_receiver[1][16]));
}

TEST(Balancers, AFlowletMovesOnlyAfterAGap) {
  const auto uplinks_used = [](const std::string& gap) {
    std::set<PortId> ports;
    // A window of one packet makes a gap of a round trip, about 9 us, after each.
    run(kTwoLeaves,
        {"switch.balance=flowlet", "switch.flowlet_gap=" + gap, "job.f.from=3", "nic.window=1B",
         "job.f.size=200KB"},
        {.tap = [&](LinkEnd from, Time, const Frame&) {
          if (from.node == 7 && from.port >= 3) ports.insert(from.port);
          return true;
        }});
    return ports.size();
  };
  EXPECT_EQ(uplinks_used("12us"), 1);
  EXPECT_EQ(uplinks_used("7us"), 4);
}

TEST(Balancers, AdaptiveRoutingGivesASlowUplinkItsShareAndNoMore) {
  const RunResult result =
      run(std::string(kTwoLeaves) + "to = '0-2'\n[[event]]\nlink = ['leaf1', 'spine0']\nrate = '10Gbps'",
          {"switch.balance=adaptive", "nic.transport=rc-ooo", "job.f.size=30MB"});
  // At the end the slow link may still hold one grade of 32 KiB and a frame: 30 us of 2460.
  EXPECT_GT(result.jobs[0].share_of_ideal, 0.98);
  EXPECT_EQ(result.totals.ecn_marks, 0);
}

TEST(Flapping, ALinkIsDownForEachDurationAndNoLonger) {
  // A packet leaves every 335.52 ns, and none is resent before the last outage has ended.
  const RunResult result = run(std::string(kOneFlow) +
                                   "[[event]]\nlink = ['host1', 'switch0']\nloss = 1\nat = '100us'\nduration "
                                   "= '10us'\nperiod = '100us'\ncount = 4",
                               {"nic.cc=none", "nic.transport=rc-ooo", "nic.reorder_window=2ms"});
  EXPECT_NEAR(static_cast<double>(port_between(result, "host1", "switch0").counters.lost_on_link),
              40'000 / 335.52, 4);
  EXPECT_EQ(result.status, Status::kCompleted);
}

TEST(Planes, QueuePairsWithOnePathEachTakeOnePlane) {
  const auto gbps = [](int qps) {
    return run(kOneFlow, {"topology.planes=4", "job.f.size=40MB", fmt::format("nic.qps={}", qps)})
        .jobs[0]
        .goodput_gbps.value();
  };
  for (const int qps : {1, 2, 4}) EXPECT_NEAR(gbps(qps), qps * 100 * 4096 / 4178.0, qps);
}

TEST(FlowList, AFlowWaitsForWhatItsSenderCanKnow) {
  const RunResult result = run(R"(
topology.hosts = 4
[[job]]
pattern = "flow-list"
flows = [[0, 1, "1MB", "7us"], [0, 2, 0, 0, 0], [1, 2, 0, "1us", 0], [3, 2, 0, 0, 0]]
verify = true)");
  const std::vector<FlowResult>& flows = result.jobs[0].flows;
  ASSERT_EQ(flows.size(), 4);
  constexpr Time kAckWay = 2us + 2 * 6880 * Time{1};     // 86 B over two links
  constexpr Time kSignalWay = 2us + 2 * 8160 * Time{1};  // 102 B
  EXPECT_EQ(flows[0].start, 7us);
  EXPECT_EQ(flows[0].slowdown(), 1);
  EXPECT_EQ(flows[1].start, flows[0].end);
  EXPECT_EQ(flows[2].start, flows[0].end - kAckWay + 1us);
  // The signal leaves behind flow 1's packet.
  EXPECT_EQ(flows[3].start, flows[0].end + Time{8160} + kSignalWay);
}

TEST(Dynamics, FairnessFollowsFlowsThatJoinAndLeave) {
  // Alone, then beside a flow whose link has a third of its rate: Jain's index is 4^2 / (2 x 10).
  const RunResult result = run(R"(
topology = { hosts = 4, host_rate = "30Gbps" }
run.sample = "100us"
event = [{ link = ["host2", "switch0"], rate = "10Gbps" }, { at = "2ms", link = ["host2", "switch0"], rate = "30Gbps" }]
job = [{ pattern = "flow-list", flows = [[0, 1, "20MB"], [2, 3, "5MB", "1ms"]] }]
nic.ack_every = 1)");
  const Dynamics& dynamics = result.dynamics.value();
  EXPECT_NEAR(std::ranges::find(dynamics.fairness, 1500us, &FairnessPoint::until)->jain, 0.8, 0.01);
  ASSERT_EQ(dynamics.epochs.size(), 3);
  EXPECT_EQ(dynamics.epochs[1].start, 1ms);
  EXPECT_EQ(dynamics.epochs[1].flows, 2);
  EXPECT_EQ(dynamics.epochs[1].convergence, 1ms);
  EXPECT_EQ(dynamics.epochs[2].flows, 1);
}

}  // namespace
}  // namespace sluice::test
