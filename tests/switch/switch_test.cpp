// One switch with 100G ports, fed by hand. Host n is on port n; ports 8 to 11 lead to another edge with host
// 100.
#include "switch/switch.hpp"

#include <gmock/gmock.h>

#include "tests/support/frames.hpp"
#include "wire/pfc_frame.hpp"

namespace sluice::test {
namespace {

constexpr Bytes kPayload = 1168;  // 1226 B in the buffer, 1250 B and 100 ns on the wire
constexpr Bytes kFrameSize = 1226;
constexpr Time kSlot = 100ns;
constexpr PortId kPorts = 12;
constexpr HostId kFarHost = 100;

class SwitchTest : public testing::Test {
 protected:
  struct Sent {
    Time at;
    PortId port;
    std::optional<Pfc> pfc;
    Priority priority;
    bool marked;
  };

  SwitchSettings& settings() { return settings_; }
  void replace(std::function<void(SwitchPolicies&)> change) { replace_ = std::move(change); }
  void use_real_ports(bool takes_short_cuts) {
    std::tie(on_real_ports_, takes_short_cuts_) = std::pair(true, takes_short_cuts);
  }
  void block(PortId port) { blocked_ = port; }
  FramePools& pools() { return pools_; }
  Switch& device() { return device_.value(); }
  std::int64_t dropped(PortId port, DropCause cause) {
    return device().ports()[port].counters().dropped(cause);
  }

  void arrive(Time at, PortId port, Frame frame) { arrivals_.emplace_back(at, std::move(frame), port); }

  /// Back to back, from the host on `port`.
  void stream(PortId port, HostId to, int frames, Priority priority = 3, Time start = {}) {
    for (int index = 0; index < frames; ++index) {
      arrive(start + index * kSlot, port,
             data_frame(pools_, route_between(port, to, priority * 8), kPayload));
    }
  }

  void pause(Time at, PortId port, Priority priority, std::uint16_t quanta) {
    Pfc pfc{.enabled = mask_of(priority)};
    pfc.quanta[priority] = quanta;
    arrive(at, port, build_pfc(pools_, {}, pfc));
  }

  std::vector<Sent> run_until(Time end) {
    device_.emplace(config(), pools_);
    if (blocked_) device().block_port(*blocked_, true, {});
    std::ranges::stable_sort(arrivals_, {}, &TimedFrame::at);
    Departures departures;
    device().poll(std::exchange(arrivals_, {}), {Time{}, end}, departures);
    std::vector<Sent> sent;
    for (const TimedFrame& departure : departures) {
      const Frame frame = departure.claim();
      const Layout layout = parse_layout(frame.stored());
      const unsigned field = layout.is_ip() ? traffic_class(frame.data(), layout) : 0;
      sent.push_back(
          {departure.at(), departure.port(), parse_pfc(frame.stored()), field >> 5U, (field & 3U) == 3});
    }
    return sent;
  }

  static std::vector<Sent> on_port(std::vector<Sent> sent, PortId port) {
    std::erase_if(sent, [&](const Sent& each) { return each.port != port; });
    return sent;
  }

 private:
  SwitchConfig config() {
    HostDirectory hosts(kFarHost + 1, {1, 0});
    std::vector<EgressPort::Config> ports;
    for (PortId port = 0; port < kPorts; ++port) {
      hosts[port] = {0, port};
      ports.push_back({port, Rate::gbps(100), 0, RandomStream(port)});
    }
    const std::vector<PauseLoop> loops(kPorts, {Rate::gbps(100), 2us});
    SwitchPolicies policies = SwitchPolicies::choose(settings_, kPorts, 2, RandomStream(1));
    if (replace_) replace_(policies);
    if (on_real_ports_) policies.agents.push_back(make_bridge());
    return {.settings = settings_,
            .policies = std::move(policies),
            .mac = switch_mac(0),
            .largest_frame = 4200,
            .buffer = plan_buffer(settings_.buffer, loops, 4200),
            .ports = ports,
            .hosts = std::make_shared<HostDirectory>(hosts),
            .edge = 0,
            .routes = std::make_shared<RouteTable>(RouteTable{{{}, {8, 9, 10, 11}}, {0, 1}}),
            .on_real_ports = on_real_ports_,
            .takes_short_cuts = takes_short_cuts_,
            .faces_host = std::vector(8, true)};
  }

  FramePools pools_{9000};
  SwitchSettings settings_;
  std::function<void(SwitchPolicies&)> replace_;
  bool on_real_ports_ = false;
  bool takes_short_cuts_ = true;
  std::vector<TimedFrame> arrivals_;
  std::optional<Switch> device_;
  std::optional<PortId> blocked_;
};

TEST_F(SwitchTest, SerialisesAtThePortsRate) {
  stream(1, 0, 5);
  stream(2, 0, 5);
  const auto sent = run_until(1ms);
  ASSERT_EQ(sent.size(), 10);
  for (std::size_t index = 0; index < sent.size(); ++index) EXPECT_EQ(sent[index].at, (index + 1) * kSlot);
  EXPECT_EQ(device().buffer_in_use(), 0);
  EXPECT_EQ(device().record().queues[0].peak(),
            6 * kFrameSize);  // at 400 ns ten have come, and four have begun to leave
}

TEST_F(SwitchTest, OnRealPortsABurstOfLikeFramesEndsAtAnyThatDiffers) {
  for (const bool takes_short_cuts : {false, true}) {
    use_real_ports(takes_short_cuts);
    for (int index = 0; index < 40; ++index) {
      Frame frame = data_frame(pools(), route_between(1, index == 10 ? 2 : 0, index == 20 ? 8 : 24),
                               index == 30 ? kPayload + 1000 : kPayload);
      frame.set_tag({1, false});
      arrive(index * kSlot, 1, std::move(frame));
    }
    const auto sent = run_until(1ms);
    EXPECT_EQ(on_port(sent, 2).at(0).at, 11 * kSlot);
    const auto rest = on_port(sent, 0);
    ASSERT_EQ(rest.size(), 39);
    EXPECT_EQ(rest[19].priority, 1);
    EXPECT_EQ(rest[28].at, 30 * kSlot);
    EXPECT_EQ(rest[38].at, 40 * kSlot + 80ns);  // all behind the long frame wait for its 1,000 B
    EXPECT_EQ(device().ports()[0].counters().sent[3].bytes, 38 * kFrameSize + 1000);
    EXPECT_EQ(device().buffer_in_use(), 0);
  }
}

TEST_F(SwitchTest, ALearnedAddressThatMovesIsFollowedAtOnce) {
  use_real_ports(true);
  const auto send = [&](Time at, PortId port, std::uint8_t from, std::uint8_t to) {
    RoceRoute route = route_between(0, 0);
    route.source.mac = {0x0C, 0, 0, 0, 0, from};
    route.destination.mac = {0x0C, 0, 0, 0, 0, to};
    Frame frame = data_frame(pools(), route, kPayload);
    frame.set_tag({port, false});
    arrive(at, port, std::move(frame));
  };
  send(0ns, 2, 'b', 'a');
  send(10 * kSlot + 1ns, 3, 'b', 'a');
  for (int index = 1; index <= 25; ++index) send(index * kSlot, 1, 'a', 'b');
  const auto sent = run_until(1ms);
  EXPECT_EQ(on_port(sent, 2).size(), 10);
  EXPECT_EQ(on_port(sent, 3).size(), 15);
}

TEST_F(SwitchTest, AStrictPriorityStarvesTheRest) {
  stream(1, 0, 100, 6);
  stream(2, 0, 100, 3);
  const auto sent = run_until(1ms);
  for (std::size_t index = 0; index < 200; ++index) ASSERT_EQ(sent.at(index).priority, index < 100 ? 6 : 3);
}

TEST_F(SwitchTest, WeightsShareBytesNotFrames) {
  settings().scheduler.weights = {1, 3, 1, 1, 1, 1, 1, 1};
  stream(1, 0, 4000, 1);
  for (int index = 0; index < 16000; ++index)
    arrive(index * 25ns, 2, data_frame(pools(), route_between(2, 0, 16), 168));
  run_until(400us);
  const auto& sent = device().ports()[0].counters().sent;
  const auto heavy = static_cast<double>(sent[1].frames * 1250);
  EXPECT_NEAR(heavy / (heavy + static_cast<double>(sent[2].frames * 250)), 0.75, 0.003);
}

TEST_F(SwitchTest, ClassifiesByDscpMapOrByPcp) {
  RoceRoute route = route_between(1, 0, 26);
  route.encapsulation.vlan = 5;
  route.pcp = 2;
  settings().dscp_map = {{26, 5}};
  for (const Trust trust : {Trust::kDscp, Trust::kPcp}) {
    settings().trust = trust;
    arrive(0ns, 1, data_frame(pools(), route, 100));
    run_until(1us);
    EXPECT_EQ(device().ports()[0].counters().sent[trust == Trust::kDscp ? 5 : 2].frames, 1);
  }
}

TEST_F(SwitchTest, APauseHoldsOnePriorityUntilItExpiresOrIsLifted) {
  pause(0ns, 0, 3, 1000);  // 5.12 us
  pause(0ns, 4, 3, 1000);
  pause(2us, 4, 3, 0);
  stream(1, 0, 1, 3, 1us);
  stream(2, 0, 1, 1, 1us);
  stream(3, 4, 1, 3, 1us);
  const auto sent = run_until(1ms);
  EXPECT_EQ(on_port(sent, 0).at(0).at, 1100ns);
  EXPECT_EQ(on_port(sent, 0).at(1).at, 5220ns);
  EXPECT_EQ(on_port(sent, 4).at(0).at, 2100ns);
  EXPECT_EQ(device().ports()[0].pauses().time_paused(1ms), 5120ns);
  EXPECT_EQ(device().ports()[4].pauses().time_paused(1ms), 2us);
}

TEST_F(SwitchTest, PausesAtTheDynamicThresholdRefreshesAndResumes) {
  settings().buffer = {.size = 1'000'000 + kPorts * 50'000,
                       .headroom = 50'000,
                       .reserved = 0,
                       .alpha = 0.25,
                       .pause_quanta = 10'000};
  pause(0ns, 0, 3, 20'000);  // 102.4 us
  stream(1, 0, 180);
  const auto pfc = on_port(run_until(1ms), 1);

  // Frame n fits if n x 1226 <= (1e6 - (n-1) x 1226) / 4, which holds up to n = 163.
  constexpr Time kPfcTime{84 * 80};
  ASSERT_EQ(pfc.size(), 5);
  for (std::size_t index = 0; index < 4; ++index) {
    EXPECT_EQ(pfc[index].at, 163 * kSlot + index * 25600ns + kPfcTime);
    EXPECT_EQ(pfc[index].pfc.value().quanta[3], 10'000);
  }
  // It resumes when n x 1226 + 8400 <= (1e6 - n x 1226) / 4: at n = 157, as the 23rd frame starts to leave.
  EXPECT_EQ(pfc[4].at, 102400ns + 22 * kSlot + kPfcTime);
  EXPECT_EQ(pfc[4].pfc.value().enabled, mask_of(3));
  EXPECT_EQ(pfc[4].pfc.value().quanta[3], 0);
  EXPECT_EQ(device().buffer_in_use(), 0);
}

TEST_F(SwitchTest, ASenderThatIgnoresThePauseOverflowsTheHeadroom) {
  settings().buffer = {.size = 1'000'000 + kPorts * 50'000, .headroom = 50'000, .reserved = 0, .alpha = 0.25};
  pause(0ns, 0, 3, 20'000);
  stream(1, 0, 300);
  run_until(1ms);
  EXPECT_EQ(dropped(1, DropCause::kHeadroomOverflow), 300 - 163 - 50'000 / kFrameSize);
}

TEST_F(SwitchTest, APauseOfALossyPriorityHoldsNothing) {
  pause(0ns, 0, 1, 20'000);
  stream(1, 0, 1, 1, 1us);
  EXPECT_EQ(run_until(1ms).at(0).at, 1us + kSlot);
}

TEST_F(SwitchTest, ALossyQueueTakesHalfThePoolAtAlphaOne) {
  settings().buffer = {.size = 1'000'000, .flow_control = FlowControl::kNone};
  block(0);
  stream(1, 0, 1000);
  EXPECT_TRUE(on_port(run_until(1ms), 1).empty());
  EXPECT_EQ(dropped(0, DropCause::kQueueLimit), 1000 - (500'000 / kFrameSize + 1));
}

TEST_F(SwitchTest, MarksByTheQueueBehindAFrameOrAheadOfIt) {
  for (const MarkAt at : {MarkAt::kDequeue, MarkAt::kEnqueue}) {
    settings().ecn = {.kmin = 6 * kFrameSize, .kmax = 6 * kFrameSize, .at = at};
    pause(0ns, 0, 3, 1000);
    stream(1, 0, 10);
    const auto sent = run_until(1ms);
    for (std::size_t index = 0; index < 10; ++index) {
      EXPECT_EQ(sent.at(index).marked, at == MarkAt::kDequeue ? index < 3 : index >= 7) << index;
    }
    EXPECT_EQ(device().ports()[0].counters().ecn_marks, 3);
  }
}

TEST(Ecn, FollowsTheRedCurveAndScalesWithTheRate) {
  const EcnProfile profile = EcnSettings{}.profile_for(Rate::gbps(400), {}, 3);
  EXPECT_EQ(std::pair(profile.kmin, profile.kmax), std::pair(1600 * kKB, 6400 * kKB));
  RandomStream draws(1);
  const auto share_marked = [&](Bytes queue) {
    int marks = 0;
    for (int round = 0; round < 100'000; ++round) marks += profile.marks(queue, draws) ? 1 : 0;
    return marks / 1e5;
  };
  EXPECT_EQ(share_marked(1600 * kKB), 0);
  EXPECT_NEAR(share_marked(4000 * kKB), 0.1, 0.004);
  EXPECT_EQ(share_marked(6400 * kKB + 1), 1);
}

TEST_F(SwitchTest, EcmpKeepsAFlowOnOnePortAndSpreadsFlows) {
  for (int flow = 0; flow < 4000; ++flow) {
    RoceRoute route = route_between(0, kFarHost);
    route.source_port = static_cast<std::uint16_t>(49152 + flow);
    for (const int copy : {0, 1})
      arrive((2 * flow + copy) * kSlot, 0, data_frame(pools(), route, kPayload, copy));
  }
  const auto sent = run_until(1ms);
  for (std::size_t index = 0; index < sent.size(); index += 2)
    ASSERT_EQ(sent[index].port, sent[index + 1].port);
  for (PortId port = 8; port < kPorts; ++port)
    EXPECT_NEAR(static_cast<double>(on_port(sent, port).size()), 2000, 220);
}

TEST_F(SwitchTest, SprayTakesTurnsWithAcksOnTheirOwnCounter) {
  settings().balance = Chosen<BalancerKind>("spray");
  stream(0, kFarHost, 400);
  // One ACK between each two data frames would pin data to every second port, if they shared a turn.
  const RoceBuilder acks(route_between(1, kFarHost, 8));
  for (int index = 0; index < 400; ++index)
    arrive(index * kSlot + 50ns, 1, acks.header_only(pools(), {.opcode = Opcode::kAcknowledge}));
  run_until(1ms);
  for (PortId port = 8; port < kPorts; ++port) {
    EXPECT_EQ(device().ports()[port].counters().sent[3].frames, 100);
    EXPECT_EQ(device().ports()[port].counters().sent[1].frames, 100);
  }
}

TEST_F(SwitchTest, AnotherBalancerPicksAmongTheEqualPaths) {
  struct LastPort : Balancer {
    PortId choose(const Packet& /*packet*/, const NextHops& hops, const SwitchView& /*view*/) override {
      return hops.ports.back();
    }
  };
  replace([](SwitchPolicies& policies) { policies.balancer = std::make_unique<LastPort>(); });
  stream(0, kFarHost, 5);
  stream(1, 2, 3);
  const auto sent = run_until(1ms);
  EXPECT_EQ(on_port(sent, 11).size(), 5);
  EXPECT_EQ(on_port(sent, 2).size(), 3);
}

TEST_F(SwitchTest, AnotherBufferPolicySetsWhenItPausesAndDrops) {
  struct StaticThreshold : BufferPolicy {
    Bytes pause_threshold(QueueId /*ingress*/, Bytes /*free*/, const SwitchView& /*view*/) override {
      return 10 * kFrameSize;
    }
    Bytes drop_threshold(QueueId /*egress*/, Bytes /*free*/, const SwitchView& /*view*/) override {
      return 4 * kFrameSize;
    }
  };
  replace([](SwitchPolicies& policies) { policies.buffer = std::make_unique<StaticThreshold>(); });
  settings().buffer.reserved = 0;
  pause(0ns, 0, 3, 65535);
  stream(1, 0, 12, 3, 1us);
  for (int index = 0; index < 20; ++index)
    arrive(1us, 2, data_frame(pools(), route_between(2, 3, 8), kPayload));
  const auto sent = run_until(10us);
  // The eleventh frame comes at 2 us, and a pause frame takes 84 B on the wire.
  EXPECT_EQ(on_port(sent, 1).at(0).at, 2us + Time{84 * 80});
  // One goes straight out. Then the queue takes a frame while it has 0 to 4.
  EXPECT_EQ(on_port(sent, 3).size(), 6);
  EXPECT_EQ(dropped(3, DropCause::kQueueLimit), 14);
}

TEST_F(SwitchTest, AnotherMarkingPolicyIsAskedAboveItsFloor) {
  struct UnderFiveFrames : MarkingPolicy {
    Floors configure(PortId /*port*/, const SwitchView& /*view*/) override {
      return {.on_enqueue = 2 * kFrameSize};
    }
    bool marks(QueueId /*queue*/, Bytes queued) override { return queued < 5 * kFrameSize; }
  };
  replace([](SwitchPolicies& policies) { policies.marking = std::make_unique<UnderFiveFrames>(); });
  pause(0ns, 0, 3, 1000);
  stream(1, 0, 7, 3, 1us);
  std::vector<bool> marked;
  for (const Sent& each : run_until(1ms)) marked.push_back(each.marked);
  EXPECT_THAT(marked, testing::ElementsAre(false, false, false, true, true, false, false));
}

TEST_F(SwitchTest, AnAgentCanHoldAFrameAndSendItsOwnOnATimer) {
  class Echo : public SwitchAgent {
   public:
    [[nodiscard]] bool sees_every_packet() const override { return true; }
    Verdict on_packet(Packet& packet, SwitchServices& services) override {
      if (first_) return Verdict::kPass;
      bytes_.assign(packet.frame.stored.begin(), packet.frame.stored.end());
      first_ = packet;
      first_->frame.stored = bytes_;
      due_ = packet.now + 5us;
      services.hold(packet, packet.now + 2us);
      return Verdict::kTaken;
    }
    [[nodiscard]] Time next_timer() const override { return due_; }
    void on_timer(Time now, SwitchServices& services) override {
      due_ = kNever;
      Packet copy = first_.value();
      copy.now = now;
      copy.egress = copy.ingress;
      services.send(copy, {});
    }

   private:
    std::optional<Packet> first_;
    ByteVector bytes_;
    Time due_ = kNever;
  };
  replace([](SwitchPolicies& policies) { policies.agents.push_back(std::make_unique<Echo>()); });
  stream(1, 0, 2, 3, 1us);
  std::vector<std::pair<Time, PortId>> sent;
  for (const Sent& each : run_until(1ms)) sent.emplace_back(each.at, each.port);
  using testing::Pair;
  EXPECT_THAT(sent,
              testing::ElementsAre(Pair(1us + 2 * kSlot, 0), Pair(3us + kSlot, 0), Pair(6us + kSlot, 1)));
}

TEST_F(SwitchTest, CountsWhatItCannotForward) {
  arrive(0ns, 1, pools().copy_of(ByteVector(10)));
  arrive(1us, 1, data_frame(pools(), route_between(1, 0), 8000));
  arrive(2us, 1, data_frame(pools(), route_between(1, kFarHost + 1), 100));
  EXPECT_TRUE(run_until(1ms).empty());
  EXPECT_EQ(dropped(1, DropCause::kMalformed), 2);
  EXPECT_EQ(dropped(1, DropCause::kNoRoute), 1);
  EXPECT_EQ(pools().frames_in_use(), 0);
}

TEST(QueueGauge, GivesPercentilesOfTime) {
  QueueGauge gauge;
  gauge.add(100'000, 100us);
  gauge.add(900'000, 200us);
  gauge.add(-1'000'000, 205us);
  EXPECT_EQ(gauge.percentile(0.5, 1ms), 0);
  EXPECT_THAT(gauge.percentile(0.99, 1ms), testing::AllOf(testing::Ge(100'000), testing::Le(103'125)));
  EXPECT_EQ(gauge.percentile(0.999, 1ms), 1'000'000);
}

}  // namespace
}  // namespace sluice::test
