#include "switch/policy/agents/lldp_agent.hpp"

#include <gmock/gmock.h>

#include "tests/switch/port_bench.hpp"

namespace sluice::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class LldpAgentTest : public testing::Test {
 protected:
  LldpAgentTest() {
    bench.device().change_agent<LldpAgent>([](LldpAgent& lldp) {
      for (PortId port = 0; port < 3; ++port) lldp.set_carrier(port, true, {});
    });
  }

  void hear(PortId port, const Dcbx& dcbx = {}, std::uint8_t sender = 1, Time time_to_live = 120s) {
    bench.arrive(port, lldp_frame({{2, 0, 0, 0, 0, sender}, "eth0", "", "server"}, time_to_live, dcbx));
  }

  /// In whole seconds from the start.
  std::vector<std::int64_t> frames_on(PortId port, Time time) {
    std::vector<std::int64_t> times;
    for (const PortBench::Sent& each : bench.run_for(time)) {
      if (each.port == port) times.push_back(each.at / 1s);
    }
    return times;
  }

  LldpRecord record_after(Time time) {
    bench.run_for(time);
    return bench.device().agent<LldpAgent>()->record(0, bench.device().settings(), bench.now());
  }

  std::vector<std::string> mismatches_of(const Dcbx& dcbx) {
    hear(0, dcbx);
    return record_after(1ms).neighbours.at(0).mismatches;
  }

  PortBench bench{R"(
    topology.hosts = 4
    switch = { lossless = [3, 4], strict = [7], weights = [1, 1, 1, 8, 2, 1, 1, 1], dscp_map = [[10, 4]] }
    port = [{ host = 0, switch_device = "a" }, { host = 1, switch_device = "b", host_device = "c" },
            { host = 2, switch_device = "d", lldp = false }, { host = 3, switch_device = "unplugged" }])"};
};

TEST_F(LldpAgentTest, SendsFourQuickFramesAtFirstAndForANewNeighbourAndThenOneEvery30Seconds) {
  EXPECT_THAT(frames_on(0, 70s), ElementsAre(0, 1, 2, 3, 33, 63));
  hear(0);
  EXPECT_THAT(frames_on(0, 10s), ElementsAre(70, 71, 72, 73));
  hear(0);
  EXPECT_THAT(frames_on(0, 30s), ElementsAre(103));
}

TEST_F(LldpAgentTest, IsSilentWhereItIsOffOrUnpluggedAndTowardsAGeneratorUntilSpokenTo) {
  hear(2);
  hear(3);
  for (const PortBench::Sent& each : bench.run_for(40s)) EXPECT_EQ(each.port, 0);
  hear(1);
  EXPECT_THAT(frames_on(1, 2s), ElementsAre(40, 41));
}

TEST_F(LldpAgentTest, ItsFramesAndItsNeighboursCountAsNeitherTrafficNorDrops) {
  bench.device().schedule(PortEvent{{}, 1, {.up = false}});
  bench.run_for(1ms);
  hear(0);
  hear(1);
  bench.arrive(0, from_hex("0180c200000e02000000000188cc06020078"));
  const LldpRecord record = record_after(2s);
  EXPECT_EQ(std::tuple(record.sent, record.received, record.discarded), std::tuple(3, 2, 1));
  for (const EgressPort& port : bench.device().ports()) {
    EXPECT_EQ(port.counters().busy, Time{});
    EXPECT_EQ(port.counters().drops, DropCounts{});
    EXPECT_EQ(bench.device().priority_counters(port.id())[0].frames_received, 0);
  }
}

TEST_F(LldpAgentTest, OffersTheSwitchsSettings) {
  using Selector = ApplicationPriority::Selector;
  const ByteVector frame = bench.run_for(1ms).at(0).bytes;
  const Dcbx dcbx = parse_lldp(std::span(frame).subspan(kEthernetSize)).value().dcbx;
  EXPECT_EQ(dcbx.pfc, (PfcConfiguration{false, 8, 0x18}));
  // Fifteenths: 6.67, 53.33 and 13.33. Rounding down leaves 4, for the first four of the larger remainders.
  EXPECT_THAT(dcbx.recommended_ets.value().percent, ElementsAre(7, 7, 7, 53, 13, 7, 6, 0));
  EXPECT_THAT(dcbx.recommended_ets.value().algorithm, ElementsAre(2, 2, 2, 2, 2, 2, 2, 0));
  EXPECT_EQ(dcbx.applications, (std::vector<ApplicationPriority>{{Selector::kUdpPort, 4791, 3},
                                                                 {Selector::kDscp, 10, 4},
                                                                 {Selector::kDscp, 26, 3},
                                                                 {Selector::kDscp, 48, 6}}));
}

TEST_F(LldpAgentTest, NamesEachKindOfMismatch) {
  using Selector = ApplicationPriority::Selector;
  EXPECT_THAT(mismatches_of({}), IsEmpty());
  EXPECT_THAT(mismatches_of({.pfc = {{false, 8, 0x18}},
                             .applications = {{Selector::kUdpPort, 4791, 4}, {Selector::kDscp, 10, 4}}}),
              IsEmpty());
  EXPECT_THAT(mismatches_of({.pfc = {{false, 8, 0}}}),
              ElementsAre(HasSubstr("PFC on no priority, but the switch has it on priorities 3, 4")));
  EXPECT_THAT(
      mismatches_of({.applications = {{Selector::kAnyPort, 4791, 5}, {Selector::kDscp, 10, 1}}}),
      ElementsAre(HasSubstr("RoCE in priority 5"), "gives DSCP 10 priority 1, but the switch gives it 4"));
  ByteVector older = lldp_frame({{2, 0, 0, 0, 0, 1}, "eth0", "", "server"}, 120s, {});
  const ByteVector cee = from_hex("fe06001b21020000");
  older.insert(older.end() - 2, cee.begin(), cee.end());
  bench.arrive(0, older);
  EXPECT_THAT(record_after(5s).neighbours.at(0).mismatches, ElementsAre(HasSubstr("CEE")));
}

TEST_F(LldpAgentTest, AWillingNeighbourGetsFiveSecondsToTakeItsSettingsOver) {
  EXPECT_THAT(mismatches_of({.pfc = {{true, 8, 0}}}), IsEmpty());
  EXPECT_THAT(record_after(4s).neighbours.at(0).mismatches, IsEmpty());
  EXPECT_THAT(record_after(1s).neighbours.at(0).mismatches, ElementsAre(HasSubstr("it is willing, but")));
  EXPECT_THAT(mismatches_of({.pfc = {{true, 8, 0x18}}}), IsEmpty());
}

TEST_F(LldpAgentTest, NeighboursLeaveOrRunOutAndOnlyFourAreKept) {
  for (std::uint8_t sender = 1; sender <= 5; ++sender) hear(0, {}, sender, sender * 10s);
  hear(0, {}, 4, {});
  const auto presence = [&](Time after) {
    std::vector<bool> present;
    for (const LldpNeighbour& each : record_after(after).neighbours) present.push_back(each.is_present);
    return present;
  };
  EXPECT_THAT(presence(9s), ElementsAre(true, true, true, false));
  EXPECT_THAT(presence(12s), ElementsAre(false, false, true, false));
  hear(0, {}, 5);
  EXPECT_THAT(presence(1s), ElementsAre(false, false, true, true));
  EXPECT_EQ(record_after(1s).discarded, 1);
}

}  // namespace
}  // namespace sluice::test
