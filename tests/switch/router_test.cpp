// Hosts 0 and 1 are in one subnet, host 2 in another, and host 3 in none.
#include "switch/routing/router.hpp"

#include <gmock/gmock.h>

#include "tests/switch/port_bench.hpp"

namespace sluice::test {
namespace {

constexpr const char* kTwoSubnets = R"(
  topology.hosts = 4
  port = [{ host = 0, switch_device = "a", switch_ip = "10.0.1.254/24", switch_ipv6 = "fd00:1::fe/64" },
          { host = 1, switch_device = "b", switch_ip = "10.0.1.254/24", switch_ipv6 = "fd00:1::fe/64" },
          { host = 2, switch_device = "c", switch_ip = "10.2.0.254/16", switch_ipv6 = "fd00:2::fe/64" },
          { host = 3, switch_device = "d" }])";

const HostAddress kNear{{2, 0, 0, 0, 0, 0xA}, {10, 0, 1, 1}, IpAddress::parse("fd00:1::1").value().v6()};
const HostAddress kFar{{2, 0, 0, 0, 0, 0xB}, {10, 2, 0, 1}, IpAddress::parse("fd00:2::1").value().v6()};
constexpr MacAddress kNearGateway{0x02, 0x53, 0x47, 0, 0, 0};
constexpr MacAddress kFarGateway{0x02, 0x53, 0x47, 0, 0, 1};

// Offsets in an untagged frame.
constexpr std::size_t kTtlAt = 22;
constexpr std::size_t kIcmpAt = 34;

class RouterTest : public testing::Test {
 protected:
  ByteVector to_far(Sequence psn = 0, Encapsulation encapsulation = {}, Ipv4Address to = kFar.ipv4) {
    return bench.roce({kNear, {kNearGateway, to, kFar.ipv6}, encapsulation, 26}, 256, psn);
  }

  void answer(const PortBench::Sent& question) {
    ASSERT_EQ(question.port, 2);
    bench.arrive(2, answer_neighbour(question.bytes, parse_layout(question.bytes), kFar));
  }

  void make_far_known() {
    bench.arrive(2, arp_request(kFar, {10, 2, 0, 254}, std::nullopt));
    ASSERT_EQ(bench.run_for(1ms).size(), 1);
  }

  static ByteVector with_checksum(ByteVector frame) {
    auto& ip = header_at<Ipv4Header>(frame.data(), kEthernetSize);
    ip.checksum = 0;
    ip.checksum = checksum_for(sum_of_words(std::span(frame).subspan(kEthernetSize, kIpv4Size)));
    return frame;
  }

  static ByteVector changed(ByteVector frame, std::size_t at, std::uint8_t value) {
    frame.at(at) = value;
    return with_checksum(std::move(frame));
  }

  PortBench bench{kTwoSubnets};
};

TEST_F(RouterTest, FramesWaitForTheirNeighbourAndLeaveInOrderWithOnlyTheirAddressesAndTtlChanged) {
  for (const Encapsulation encapsulation : {Encapsulation{}, Encapsulation{.ipv6 = true, .vlan = 7}}) {
    for (Sequence psn = 0; psn < 3; ++psn) bench.arrive(0, to_far(psn, encapsulation));
    const auto questions = bench.run_for(500ms);
    ASSERT_EQ(questions.size(), 1);
    EXPECT_EQ(parse_layout(questions[0].bytes).is_tagged, encapsulation.vlan.has_value());
    answer(questions[0]);
    bench.arrive(0, to_far(3, encapsulation));
    const auto sent = bench.run_for(5s);
    ASSERT_EQ(sent.size(), 4);
    for (Sequence psn = 0; psn < 4; ++psn) {
      ByteVector expected = to_far(psn, encapsulation);
      std::ranges::copy(kFar.mac, expected.begin());
      std::ranges::copy(kFarGateway, expected.begin() + 6);
      expected[encapsulation.ipv6 ? 18 + 7 : kTtlAt] = 63;
      EXPECT_EQ(sent[psn].bytes, encapsulation.ipv6 ? expected : with_checksum(expected));
      EXPECT_TRUE(icrc_is_right(sent[psn].bytes, parse_layout(sent[psn].bytes)));
    }
  }
}

TEST_F(RouterTest, FramesThatWaitedDoNotOverflowTheHeadroom) {
  PortBench small(std::string(kTwoSubnets) + "\nswitch.alpha = 0.001");  // a threshold of about 37 KB
  for (Sequence psn = 0; psn < 250; ++psn)
    small.arrive(0, small.roce({kNear, {kNearGateway, kFar.ipv4, {}}, {}, 26}, 4096, psn));
  const ByteVector question = small.run_for(1ms).at(0).bytes;
  small.arrive(2, answer_neighbour(question, parse_layout(question), kFar));
  const std::int64_t sent = std::ranges::count(small.run_for(1ms), 2, &PortBench::Sent::port);
  EXPECT_GE(sent, 9);
  EXPECT_EQ(small.dropped(0, DropCause::kNoNeighbour), 250 - sent);
}

TEST_F(RouterTest, TheChecksumIsRightForEveryValueThatItHad) {
  ByteVector frame = to_far();
  for (unsigned identification = 0; identification <= 0xFFFF; ++identification) {
    header_at<Ipv4Header>(frame.data(), kEthernetSize).identification = low16(identification);
    ByteVector routed = with_checksum(frame);
    IpPacket({routed, std::ssize(routed)}, kPlainLayout).decrement_time_to_live();
    ASSERT_EQ(routed, changed(frame, kTtlAt, 63));
  }
}

TEST_F(RouterTest, ASilentNeighbourIsAskedThreeTimesAndEveryFrameForItIsCounted) {
  for (int index = 0; index < 300; ++index) bench.arrive(0, to_far());
  std::vector<std::int64_t> asked_at;
  for (const auto& each : bench.run_for(2999ms)) asked_at.push_back(each.at / 1s);
  EXPECT_THAT(asked_at, testing::ElementsAre(0, 1, 2));
  EXPECT_EQ(bench.dropped(0, DropCause::kNoNeighbour), 300 - 256);
  const auto errors = bench.run_for(1min);
  EXPECT_EQ(bench.dropped(0, DropCause::kNoNeighbour), 300);
  EXPECT_EQ(bench.device().priority_counters(0)[3].drops_in, 300);
  ASSERT_EQ(errors.size(), 50);  // one burst
  EXPECT_EQ(std::tuple(errors[0].port, errors[0].bytes[kIcmpAt], errors[0].bytes[kIcmpAt + 1]),
            std::tuple(0, 3, 1));
}

TEST_F(RouterTest, AScanOfASubnetHoldsABoundedNumberOfQuestionsAndFrames) {
  for (int round = 0; round < 5; ++round) {
    for (unsigned host = 0; host < 300; ++host)
      bench.arrive(0, to_far(0, {},
                             {10, 2, static_cast<std::uint8_t>(1 + host / 200),
                              static_cast<std::uint8_t>(host % 200)}));
  }
  EXPECT_EQ(bench.run_for(1ms).size(), 256);
  EXPECT_EQ(bench.dropped(0, DropCause::kNoNeighbour), 5 * 300 - 1024);
  bench.run_for(3s);
  EXPECT_EQ(bench.dropped(0, DropCause::kNoNeighbour), 5 * 300);
  bench.arrive(0, to_far());
  answer(bench.run_for(1ms).at(0));
  EXPECT_EQ(bench.run_for(1ms).size(), 1);
}

TEST_F(RouterTest, AnOldEntryIsUsedWhileItIsAskedForAgainAndIsForgottenIfNobodyAnswers) {
  make_far_known();
  bench.run_for(60s);
  bench.arrive(0, to_far());
  const auto sent = bench.run_for(1ms);
  ASSERT_EQ(sent.size(), 2);
  EXPECT_EQ(sent[0].bytes.size(), to_far().size());
  answer(sent[1]);
  EXPECT_TRUE(bench.run_for(61s).empty());
  bench.arrive(0, to_far());
  EXPECT_EQ(bench.run_for(1min).size(), 1 + 30);
  EXPECT_TRUE(bench.device().agent<Router>()->neighbours().entries().empty());
}

TEST_F(RouterTest, WhatCannotBeRoutedIsCountedAndAnsweredOnlyWhereRfc1812Allows) {
  struct Case {
    ByteVector frame;
    DropCause cause;
    std::vector<int> icmp;  // the type and the code
  };
  make_far_known();
  const ByteVector last_hop = changed(to_far(), kTtlAt, 1);
  ByteVector damaged = to_far();
  ++damaged[24];
  ByteVector forged = to_far();
  std::ranges::copy(kFarGateway, forged.begin() + 6);
  const std::vector<Case> cases{
      {last_hop, DropCause::kTtlExpired, {11, 0}},
      {changed(last_hop, 21, 1), DropCause::kTtlExpired, {}},                        // a later fragment
      {changed(changed(last_hop, 23, 1), kIcmpAt, 11), DropCause::kTtlExpired, {}},  // an ICMP error
      {to_far(0, {}, {10, 9, 0, 1}), DropCause::kNoRoute, {3, 0}},
      {to_far(0, {}, {224, 0, 0, 5}), DropCause::kNoRoute, {}},
      {to_far(0, {}, {10, 2, 255, 255}), DropCause::kNoRoute, {}},
      {to_far(0, {}, {10, 2, 0, 254}), DropCause::kNoService, {3, 3}},
      {damaged, DropCause::kMalformed, {}},
      {forged, DropCause::kMalformed, {}},
      {changed(to_far(), 16, 9), DropCause::kMalformed, {}},    // longer than its frame
      {changed(to_far(), 26, 127), DropCause::kMalformed, {}},  // from the loopback
  };
  for (const Case& each : cases) {
    SCOPED_TRACE(&each - cases.data());
    const std::int64_t before = bench.dropped(0, each.cause);
    bench.arrive(0, each.frame);
    std::vector<int> icmp;
    for (const auto& sent : bench.run_for(1s))
      icmp.insert(icmp.end(), &sent.bytes.at(kIcmpAt), &sent.bytes.at(kIcmpAt + 2));
    EXPECT_EQ(icmp, each.icmp);
    EXPECT_EQ(bench.dropped(0, each.cause), before + 1);
  }
}

TEST_F(RouterTest, AHostCannotClaimAnAddressOfAnotherSubnet) {
  make_far_known();
  bench.arrive(0, arp_request({kNear.mac, kFar.ipv4}, {10, 0, 1, 254}, std::nullopt));
  bench.run_for(1ms);
  bench.arrive(0, to_far());
  EXPECT_EQ(ethernet_of(bench.run_for(1ms).at(0).bytes.data()).destination, kFar.mac);
}

TEST_F(RouterTest, NothingIsBridgedFromOneSubnetToAnother) {
  const auto ports_reached = [&](PortId from, const ByteVector& frame) {
    bench.arrive(from, frame);
    std::vector<PortId> ports;
    for (const auto& each : bench.run_for(1ms)) ports.push_back(each.port);
    return ports;
  };
  make_far_known();
  EXPECT_THAT(ports_reached(0, arp_request(kNear, {10, 0, 1, 2}, std::nullopt)), testing::ElementsAre(1));
  EXPECT_THAT(ports_reached(3, arp_request(host_address(3), {10, 0, 1, 254}, std::nullopt)),
              testing::IsEmpty());
  // The second of each finds its source learned.
  for (int repeat = 0; repeat < 2; ++repeat) {
    EXPECT_THAT(ports_reached(0, bench.roce({kNear, kFar}, 256)), testing::ElementsAre(1));  // as if unknown
    EXPECT_THAT(ports_reached(2, bench.roce(route_between(2, 3), 256)), testing::IsEmpty());
    EXPECT_THAT(ports_reached(1, bench.roce(route_between(1, 0), 256)), testing::ElementsAre(0));
  }
}

TEST(RoutedPorts, AGatewayWithoutASwitchAddressIsSomeoneElsesAndIsBridgedTo) {
  PortBench bench(R"(
    topology.hosts = 2
    port = [{ host = 0, switch_device = "a", host_device = "b", ip = "10.0.1.1", gateway = "10.0.1.254" },
            { host = 1, switch_device = "c" }])");
  const ByteVector question = arp_request(kNear, {10, 0, 1, 254}, std::nullopt);
  bench.arrive(0, question);
  const auto sent = bench.run_for(1ms);
  ASSERT_EQ(sent.size(), 1);
  EXPECT_EQ(std::pair(sent[0].port, sent[0].bytes), std::pair(PortId{1}, question));
}

}  // namespace
}  // namespace sluice::test
