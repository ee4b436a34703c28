// One NIC, with the test playing the other end.
#include "traffic-gen/nic/nic.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "cc/registry.hpp"
#include "tests/support/frames.hpp"

namespace sluice::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Lines = std::vector<std::string>;

constexpr std::uint32_t kRequesterQp = 0x100;
constexpr std::uint32_t kResponderQp = 0x101;
constexpr Bytes kMtu = 1024;

class NicTest : public testing::Test, ConnectionDirectory, MessageClient {
 protected:
  explicit NicTest(std::shared_ptr<const ReceiverAlgorithm> receiver = make_receiver_algorithm("cnp"))
      : nic_({.address = host_address(0),
              .ports = {{0, Rate::gbps(100), 0, RandomStream(1)}},
              .largest_frame = 4200},
             *this, pools_) {
    profile_.settings.mtu = kMtu;
    profile_.algorithm = make_algorithm("dcqcn");
    profile_.paths = make_path_algorithm("single");
    profile_.receiver = {"tested", std::move(receiver)};
  }

  NicSettings& settings() { return profile_.settings; }
  void use_controller(const std::string& name) { profile_.algorithm = make_algorithm(name); }
  void register_buffer(std::uint32_t key, Bytes size) { region_ = {key, size}; }
  void use_operation(RdmaOperation operation) { operation_ = operation; }
  const Nic& nic() { return nic_; }
  Lines take_events() { return std::exchange(events_, {}); }
  [[nodiscard]] const std::vector<Time>& departure_times() const { return times_; }

  void post(Bytes size) { nic_.post(kRequesterQp, {{}, size, 0}, now_); }

  Frame build(const RoceHeaders& headers) {
    return build_for(is_write(headers.opcode) || is_send(headers.opcode) ? kResponderQp : kRequesterQp,
                     headers);
  }

  Frame build_for(std::uint32_t qp, const RoceHeaders& headers, const ReadOffer* offer = nullptr) {
    RoceRoute route = route_between(1, 0);
    route.destination_qp = qp;
    return RoceBuilder(route).whole(pools_, headers, [&](auto payload) {
      std::ranges::fill(payload, 0);
      if (offer != nullptr) header_at<ReadOffer>(payload.data()) = *offer;
    });
  }

  void receive(const Frame& frame) {
    Frame copy = pools_.allocate(frame.size(), std::ssize(frame.stored()));
    std::ranges::copy(frame.stored(), copy.data());
    const std::array burst{TimedFrame(now_, std::move(copy), 0)};
    if (nic_.absorb(burst) == 0) nic_.on_arrival(now_, 0, burst[0].claim());
  }

  void write(Sequence psn, bool ack_request = false, Opcode opcode = Opcode::kWriteOnly,
             bool marked = false) {
    const Frame frame = build({.opcode = opcode,
                               .ack_request = ack_request,
                               .psn = Psn(psn),
                               .dma_length = kMtu,
                               .key = kResponderQp,
                               .immediate = Psn(psn).bits(),
                               .payload_size = kMtu});
    if (marked) mark_congestion(frame.data(), parse_layout(frame.stored()));
    receive(frame);
  }

  void acknowledge(std::uint8_t code, Sequence psn, std::uint32_t msn = 0) {
    receive(build({.opcode = Opcode::kAcknowledge, .syndrome = code, .psn = Psn(psn), .msn = msn}));
  }

  /// What the NIC sends in the next `duration`. Data reads as its PSN, with "!" for an ACK request.
  Lines sent_within(Time duration) {
    Departures departures;
    for (now_ += duration; nic_.next_due() < now_;) nic_.on_due(nic_.next_due(), now_, departures);
    Lines lines;
    for (const TimedFrame& departure : departures) {
      const Frame frame = departure.claim();
      lines.push_back(describe(roce_in(frame).value()));
      times_.push_back(departure.at());
    }
    return lines;
  }

 private:
  static std::string describe(const RocePacket& packet) {
    const std::string psn = std::to_string(packet.psn().bits());
    if (packet.opcode() == Opcode::kCnp) return "cnp";
    if (is_write(packet.opcode())) return psn + (packet.ack_request() ? "!" : "");
    if (packet.opcode() == Opcode::kReadRequest)
      return fmt::format("read {} @{} +{}", psn, packet.address(), packet.dma_length());
    // By the specification's table 38.
    constexpr std::array kNames{"send first", "send middle",
                                "send last",  "send last imm",
                                "send only",  "send only imm",
                                "",           "",
                                "",           "",
                                "",           "",
                                "",           "first",
                                "middle",     "last",
                                "only"};
    if (packet.opcode() != Opcode::kAcknowledge)
      return fmt::format("{} {} +{}", kNames.at(static_cast<std::size_t>(packet.opcode())), psn,
                         packet.payload_size());
    if (packet.syndrome() == syndrome::kLossReport)
      return "lost " + psn + " x" + std::to_string(packet.msn());
    if (packet.syndrome() == syndrome::kAccessError) return "no access " + psn;
    if (packet.syndrome() == syndrome::kInvalidRequest) return "invalid " + psn;
    return (packet.syndrome() == syndrome::kSequenceError ? "nak " : "ack ") + psn;
  }

  std::optional<Connection> connection_of(std::uint32_t qp) override {
    if (qp != kRequesterQp && qp != kResponderQp) return std::nullopt;
    Connection connection{qp == kRequesterQp ? Role::kRequester : Role::kResponder,
                          host_address(0),
                          host_address(1),
                          qp,
                          qp ^ 1U,
                          1,
                          0,
                          3,
                          region_.has_value(),
                          &profile_,
                          &profile_,
                          4us,
                          1ms,
                          50us,
                          this,
                          region_,
                          1,
                          false,
                          &stalls_};
    connection.operation = operation_;
    return connection;
  }

  void on_sent(std::uint64_t /*cookie*/, Time /*now*/) override { events_.emplace_back("sent"); }
  void on_received(MessageId id, Time /*now*/) override {
    events_.push_back("received " + std::to_string(id.tag));
  }
  void on_connection_failed(Rank /*peer*/, Failure /*failure*/) override { events_.emplace_back("failed"); }
  void read_payload(std::uint64_t /*cookie*/, Bytes /*offset*/, std::span<std::uint8_t> /*piece*/) override {}
  void write_payload(MessageId /*id*/, Bytes offset, std::span<const std::uint8_t> piece) override {
    events_.push_back("wrote " + std::to_string(offset) + " +" + std::to_string(piece.size()));
  }

  FramePools pools_{4200};
  NicProfile profile_;
  std::optional<Connection::Region> region_;
  RdmaOperation operation_ = RdmaOperation::kWrite;
  StallCounters stalls_;
  Nic nic_;
  Time now_{};
  Lines events_;
  std::vector<Time> times_;
};

TEST_F(NicTest, RcResponderNaksAGapOnceAndAcksDuplicates) {
  write(0);
  write(1, true);
  EXPECT_THAT(sent_within(1us), ElementsAre("ack 1"));
  write(3, true);
  write(4, true);
  EXPECT_THAT(sent_within(1us), ElementsAre("nak 2"));
  write(0);
  EXPECT_THAT(sent_within(1us), ElementsAre("ack 1"));
  write(2);
  write(4);
  EXPECT_THAT(sent_within(1us), ElementsAre("nak 3"));
  EXPECT_EQ(nic().counters().bytes_delivered, 3 * kMtu);
}

TEST_F(NicTest, AWriteWithAWrongKeyOrOutsideTheBufferIsRefusedAndTouchesNothing) {
  register_buffer(77, 4 * kMtu);
  const auto attempt = [&](Opcode opcode, Sequence psn, std::uint32_t key, std::uint64_t address,
                           std::uint32_t length) {
    receive(build({.opcode = opcode,
                   .ack_request = true,
                   .psn = Psn(psn),
                   .dma_length = length,
                   .address = address,
                   .key = key,
                   .payload_size = kMtu}));
    return sent_within(1us);
  };
  EXPECT_THAT(attempt(Opcode::kWriteOnly, 0, 78, 0, kMtu), ElementsAre("no access 0"));
  EXPECT_THAT(attempt(Opcode::kWriteOnly, 0, 77, 3 * kMtu + 1, kMtu), ElementsAre("no access 0"));
  EXPECT_THAT(attempt(Opcode::kWriteOnly, 0, 77, ~std::uint64_t{0} - 10, kMtu), ElementsAre("no access 0"));
  EXPECT_THAT(attempt(Opcode::kWriteFirst, 0, 77, 0, 4 * kMtu + 1), ElementsAre("no access 0"));
  EXPECT_THAT(attempt(Opcode::kWriteOnly, 0, 77, 4 * kMtu - 1, 1), ElementsAre("invalid 0"));
  EXPECT_THAT(attempt(Opcode::kWriteOnly, 0, 78, 9 * kMtu, 0), ElementsAre("invalid 0"));
  EXPECT_THAT(attempt(Opcode::kWriteMiddle, 0, 0, 0, 0), ElementsAre("invalid 0"));
  EXPECT_THAT(take_events(), ElementsAre());

  EXPECT_THAT(attempt(Opcode::kWriteFirst, 0, 77, 3 * kMtu, kMtu), ElementsAre("ack 0"));
  EXPECT_THAT(attempt(Opcode::kWriteMiddle, 1, 0, 0, 0), ElementsAre("invalid 1"));
  EXPECT_THAT(take_events(), ElementsAre("wrote 3072 +1024"));
  EXPECT_EQ(nic().ports()[0].counters().dropped(DropCause::kBadAccess), 8);
}

TEST_F(NicTest, DataBeyondItsWritesLengthIsRefusedWithOrWithoutTheShortCut) {
  const auto send = [&](Opcode opcode, Sequence psn, std::uint32_t length, Bytes payload, bool asks = false) {
    receive(build({.opcode = opcode,
                   .ack_request = asks,
                   .psn = Psn(psn),
                   .dma_length = length,
                   .key = kResponderQp,
                   .payload_size = payload}));
  };
  send(Opcode::kWriteOnly, 0, 0, 0);
  send(Opcode::kWriteMiddle, 1, 0, kMtu);
  send(Opcode::kWriteMiddle, 1, 0, kMtu, true);
  send(Opcode::kWriteOnly, 1, 100, kMtu);
  EXPECT_EQ(sent_within(1us), (Lines{"invalid 1", "invalid 1", "invalid 1"}));
  EXPECT_EQ(nic().counters().bytes_delivered, 0);

  send(Opcode::kWriteFirst, 1, 2 * kMtu, kMtu);
  send(Opcode::kWriteMiddle, 2, 0, kMtu);
  send(Opcode::kWriteLast, 3, 0, kMtu);
  EXPECT_EQ(sent_within(1us), Lines{"invalid 3"});
  EXPECT_EQ(nic().counters().bytes_delivered, 2 * kMtu);
}

TEST_F(NicTest, MarksOnARealNicsDataDrawCnpsUnderAnyController) {
  use_controller("dctcp");
  register_buffer(kResponderQp, 4 * kMtu);
  write(0, false, Opcode::kWriteOnly, true);
  EXPECT_EQ(std::ranges::count(sent_within(1us), "cnp"), 1);
}

TEST_F(NicTest, AReceiverThatIsNotReadyIsTriedAgainAfterItsDelayForAsLongAsItTakes) {
  // The specification's table 45.
  EXPECT_EQ(syndrome::not_ready_delay(0x20), 655360us);
  EXPECT_EQ(syndrome::not_ready_delay(0x21), 10us);
  EXPECT_EQ(syndrome::not_ready_delay(0x2C), 640us);
  EXPECT_EQ(syndrome::not_ready_delay(0x3F), 491520us);
  post(2 * kMtu);
  EXPECT_THAT(sent_within(1us), ElementsAre("0", "1!"));
  for (int tries = 0; tries < 20; ++tries) {
    acknowledge(0x27, 1);  // 0.12 ms
    EXPECT_THAT(sent_within(119us), ElementsAre());
    EXPECT_THAT(sent_within(2us), ElementsAre("1!"));
  }
  acknowledge(syndrome::kAck, 1);
  EXPECT_THAT(take_events(), ElementsAre("sent"));
}

TEST_F(NicTest, RcRequesterCoalescesAcksAndGoesBackAcrossThePsnWrap) {
  settings().ack_every = 3;
  settings().first_psn = 0xFFFFFE;
  post(5 * kMtu);
  EXPECT_THAT(sent_within(1us), ElementsAre("16777214", "16777215", "0!", "1", "2!"));
  acknowledge(syndrome::kSequenceError, 0xFFFFFF);
  EXPECT_THAT(sent_within(1us), ElementsAre("16777215!", "0", "1", "2!"));
  acknowledge(syndrome::kSequenceError, 0xFFFFFE);  // stale
  acknowledge(syndrome::kAck, 9);                   // never sent
  acknowledge(syndrome::kAck, 1);
  EXPECT_THAT(take_events(), IsEmpty());
  acknowledge(0x05, 2);  // hardware puts a credit count in an ACK
  EXPECT_THAT(take_events(), ElementsAre("sent"));
  EXPECT_THAT(sent_within(1s), IsEmpty());
  EXPECT_EQ(nic().counters().retransmits, 4);
}

TEST_F(NicTest, RcTimesOutAndFailsAtTheRetryLimit) {
  settings().retry_limit = 2;
  post(2 * kMtu);
  EXPECT_THAT(sent_within(1ms), ElementsAre("0", "1!"));
  EXPECT_THAT(sent_within(1ms), ElementsAre("0!", "1!"));
  acknowledge(syndrome::kAck, 0);  // progress restores the retries
  EXPECT_THAT(sent_within(1s), ElementsAre("1!", "1!"));
  EXPECT_THAT(take_events(), ElementsAre("failed"));
}

TEST_F(NicTest, AFullWindowAsksForAnAck) {
  settings().window = 3 * kMtu;
  post(5 * kMtu);
  EXPECT_THAT(sent_within(10us), ElementsAre("0", "1", "2!"));
  acknowledge(syndrome::kAck, 2);
  EXPECT_THAT(sent_within(10us), ElementsAre("3", "4!"));
}

TEST_F(NicTest, OutOfOrderResponderToleratesReorderingAndCompletesInOrder) {
  settings().transport = Chosen<TransportKind>("rc-ooo");
  write(3, true, Opcode::kWriteOnlyImmediate);
  write(1, true, Opcode::kWriteOnlyImmediate);
  EXPECT_THAT(sent_within(49us), IsEmpty());
  EXPECT_EQ(nic().counters().bytes_delivered, 2 * kMtu);
  write(2);
  EXPECT_THAT(take_events(), IsEmpty());
  write(0);
  EXPECT_THAT(take_events(), ElementsAre("received 1", "received 3"));
  EXPECT_THAT(sent_within(1s), ElementsAre("ack 3"));
}

TEST_F(NicTest, OutOfOrderResponderReportsEachGapAfterTheWindowAndAgainIfItStays) {
  settings().transport = Chosen<TransportKind>("rc-ooo");
  for (const Sequence psn : {0, 6, 3, 3}) write(psn);
  EXPECT_THAT(sent_within(50us), ElementsAre("ack 0"));
  EXPECT_THAT(sent_within(1us), ElementsAre("lost 1 x2", "lost 4 x2"));
  for (const Sequence psn : {1, 2, 5}) write(psn);
  EXPECT_THAT(sent_within(100us), ElementsAre("ack 3", "lost 4 x1"));
  EXPECT_EQ(nic().counters().bytes_delivered, 6 * kMtu);
}

TEST_F(NicTest, OutOfOrderRequesterResendsOnlyWhatIsReported) {
  settings().transport = Chosen<TransportKind>("rc-ooo");
  post(8 * kMtu);
  sent_within(10us);
  acknowledge(syndrome::kLossReport, 5, 1);
  acknowledge(syndrome::kLossReport, 1, 2);
  acknowledge(syndrome::kLossReport, 2, 1);
  EXPECT_THAT(sent_within(10us), ElementsAre("1", "2", "5!"));
  EXPECT_THAT(sent_within(1ms), ElementsAre("7!"));
}

TEST_F(NicTest, CnpsKeepTheirIntervalAndDelay) {
  settings().cnp_interval = 10us;
  settings().cnp_delay = 3us;
  for (Sequence psn = 0; psn < 12; ++psn) {
    write(psn, false, Opcode::kWriteOnly, true);
    sent_within(1us);
  }
  sent_within(1s);
  constexpr Time kCnp{98 * 80};
  EXPECT_THAT(departure_times(), ElementsAre(3us + kCnp, 13us + kCnp, 23us + kCnp));
}

TEST_F(NicTest, ASendIsCutIntoPacketsAndGoesBackAsAWriteDoes) {
  use_operation(RdmaOperation::kSend);
  post(2 * kMtu + 5);
  post(0);
  EXPECT_EQ(sent_within(1us),
            (Lines{"send first 0 +1024", "send middle 1 +1024", "send last imm 2 +5", "send only imm 3 +0"}));
  acknowledge(syndrome::kSequenceError, 2);
  EXPECT_EQ(sent_within(1us), (Lines{"send last imm 2 +5", "send only imm 3 +0"}));
  acknowledge(syndrome::kAck, 3);
  EXPECT_THAT(take_events(), ElementsAre("sent", "sent"));
}

TEST_F(NicTest, ASendMustBeginBeforeItGoesOnAndFitItsBuffer) {
  use_operation(RdmaOperation::kSend);
  register_buffer(77, 2 * kMtu + 8);
  const auto send = [&](Opcode opcode, Sequence psn, Bytes payload) {
    receive(build(
        {.opcode = opcode, .ack_request = true, .psn = Psn(psn), .immediate = 9, .payload_size = payload}));
    return sent_within(1us);
  };
  EXPECT_EQ(send(Opcode::kSendMiddle, 0, kMtu), Lines{"invalid 0"});
  EXPECT_EQ(send(Opcode::kSendFirst, 0, kMtu), Lines{"ack 0"});
  EXPECT_EQ(send(Opcode::kSendOnly, 1, 4), Lines{"invalid 1"});
  EXPECT_EQ(send(Opcode::kWriteMiddle, 1, kMtu), Lines{});
  EXPECT_EQ(send(Opcode::kSendMiddle, 1, kMtu), Lines{"ack 1"});
  EXPECT_EQ(send(Opcode::kSendLastImmediate, 2, 12), Lines{"invalid 2"});
  EXPECT_EQ(send(Opcode::kSendLastImmediate, 2, 8), Lines{"ack 2"});
  EXPECT_EQ(send(Opcode::kSendLastImmediate, 2, 8), Lines{"ack 2"});
  EXPECT_THAT(take_events(), ElementsAre("wrote 0 +2056", "received 9"));
}

/// The test is the sink.
class ReadSourceTest : public NicTest {
 protected:
  ReadSourceTest() {
    use_operation(RdmaOperation::kRead);
    use_controller("none");
  }

  void offer_and_acknowledge(Bytes size) {
    post(size);
    ASSERT_EQ(sent_within(1us), Lines{"send only 0 +24"});
    acknowledge(syndrome::kAck, 0);
  }
  void read(Sequence psn, std::uint64_t address, std::uint32_t length, std::uint32_t key = kRequesterQp) {
    receive(build({.opcode = Opcode::kReadRequest,
                   .psn = Psn(psn),
                   .dma_length = length,
                   .address = address,
                   .key = key}));
  }
  void release(Sequence psn, std::uint32_t tag = 0) {
    const ReadOffer offer{0, 0, 0, tag};
    receive(build_for(
        kRequesterQp,
        {.opcode = Opcode::kSendOnly, .ack_request = true, .psn = Psn(psn), .payload_size = sizeof offer},
        &offer));
  }
};

TEST_F(ReadSourceTest, AReadTakesAPsnForEachResponseAndTheReleaseEndsTheMessage) {
  offer_and_acknowledge(3 * kMtu + 1);
  read(0, 0, 3 * kMtu);
  read(3, 3 * kMtu, 1);
  EXPECT_EQ(sent_within(1s), (Lines{"first 0 +1024", "middle 1 +1024", "last 2 +1024", "only 3 +1"}));
  EXPECT_THAT(take_events(), IsEmpty());
  release(4, 1);  // of another message
  release(4);
  release(4);
  EXPECT_EQ(sent_within(1us), (Lines{"invalid 4", "ack 4", "ack 4"}));
  EXPECT_THAT(take_events(), ElementsAre("sent"));
  read(3, 3 * kMtu, 1);  // its buffer is gone
  EXPECT_THAT(sent_within(1s), IsEmpty());
}

TEST_F(ReadSourceTest, ADuplicateIsAnsweredAgainFromItsOwnPsnAheadOfLaterReads) {
  offer_and_acknowledge(5 * kMtu);
  read(0, 0, 3 * kMtu);
  sent_within(1us);
  read(3, 3 * kMtu, 2 * kMtu);
  read(1, kMtu, 2 * kMtu);
  read(2, 0, kMtu);  // no part of the first
  EXPECT_EQ(sent_within(1us), (Lines{"first 1 +1024", "last 2 +1024", "first 3 +1024", "last 4 +1024"}));
  EXPECT_EQ(nic().counters().retransmits, 2);
}

TEST_F(ReadSourceTest, ALostRequestDrawsOneNakBehindTheResponsesBeforeIt) {
  offer_and_acknowledge(5 * kMtu);
  read(0, 0, 2 * kMtu);
  read(3, 3 * kMtu, kMtu);
  read(4, 4 * kMtu, kMtu);
  EXPECT_EQ(sent_within(1us), (Lines{"first 0 +1024", "last 1 +1024", "nak 2"}));
}

TEST_F(ReadSourceTest, AReadIsRefusedOutsideWhatWasOfferedOrBeyondTheLimit) {
  settings().max_reads = 2;
  offer_and_acknowledge(3 * kMtu);
  read(0, 0, kMtu, 99);
  read(0, 1, 3 * kMtu);
  read(0, ~std::uint64_t{0}, 2);
  EXPECT_EQ(sent_within(1us), Lines(3, "no access 0"));
  for (Sequence psn = 0; psn < 3; ++psn) read(psn, 0, kMtu);
  EXPECT_EQ(sent_within(1us), (Lines{"only 0 +1024", "only 1 +1024", "invalid 2"}));
}

TEST_F(ReadSourceTest, AnOfferIsSentAgainUpToTheRetryLimit) {
  settings().retry_limit = 2;
  post(kMtu);
  EXPECT_EQ(sent_within(1s), Lines(3, "send only 0 +24"));
  EXPECT_THAT(take_events(), ElementsAre("failed"));
}

TEST_F(ReadSourceTest, CnpsSlowItsResponses) {
  use_controller("dcqcn");
  receive(build({.opcode = Opcode::kCnp}));
  offer_and_acknowledge(kMB);
  read(0, 0, kMB);
  sent_within(2500ns);  // at 85% of 100G, until the first cut
  const std::vector<Time>& times = departure_times();
  EXPECT_NEAR(static_cast<double>((times.at(20) - times.at(10)).count()), 10 * 1106 * 80 / 0.85, 10);
}

/// The test is the source.
class ReadSinkTest : public NicTest {
 protected:
  ReadSinkTest() { use_operation(RdmaOperation::kRead); }

  /// Its tag is its PSN.
  void offer(Sequence psn, std::uint64_t address, std::uint64_t size) {
    const ReadOffer offer{address, size, 77, Psn(psn).bits()};
    receive(build_for(kResponderQp,
                      {.opcode = Opcode::kSendOnly, .psn = Psn(psn), .payload_size = sizeof offer}, &offer));
  }
  void respond(Sequence psn, Bytes payload = kMtu, bool marked = false) {
    const Frame frame = build_for(
        kResponderQp, {.opcode = Opcode::kReadResponseMiddle, .psn = Psn(psn), .payload_size = payload});
    if (marked) mark_congestion(frame.data(), parse_layout(frame.stored()));
    receive(frame);
  }
  void answer(std::uint8_t code, Sequence psn) {
    receive(build_for(kResponderQp, {.opcode = Opcode::kAcknowledge, .syndrome = code, .psn = Psn(psn)}));
  }
};

TEST_F(ReadSinkTest, ItKeepsToItsLimitOfReadsAcrossThePsnWrap) {
  settings().max_reads = 2;
  settings().first_psn = 0xFFFFFF;
  offer(0xFFFFFF, 5000, kMtu + 1);
  offer(0, 7000, 0);
  offer(1, 9000, kMtu);
  EXPECT_EQ(sent_within(1us), (Lines{"read 16777215 @5000 +1025", "read 1 @7000 +0"}));
  respond(0xFFFFFF);
  respond(0, 2);  // not the length that it asked for
  EXPECT_THAT(sent_within(1us), IsEmpty());
  respond(0, 1);
  EXPECT_EQ(sent_within(1us), (Lines{"send only 2 +24", "read 3 @9000 +1024"}));
  respond(1, 0);
  respond(3);  // which acknowledges the first release
  answer(syndrome::kAck, 5);
  EXPECT_EQ(sent_within(1s), (Lines{"send only 4 +24", "send only 5 +24"}));
  EXPECT_THAT(take_events(), ElementsAre("received 16777215", "received 0", "received 1"));
}

TEST_F(ReadSinkTest, ALostResponseMakesItAskOnceForTheRest) {
  offer(0, 0, 4 * kMtu);
  offer(1, 8000, kMtu);
  sent_within(1us);
  for (const Sequence psn : {0, 2, 3, 4}) respond(psn);
  EXPECT_EQ(sent_within(1us), (Lines{"read 1 @1024 +3072", "read 4 @8000 +1024"}));
  for (const Sequence psn : {0, 1, 2, 3}) respond(psn);
  EXPECT_EQ(sent_within(1us), Lines{"send only 5 +24"});
  answer(syndrome::kAck, 5);  // beyond the second READ, whose response must be lost
  EXPECT_EQ(sent_within(1us), Lines{"read 4 @8000 +1024"});
  respond(4);
  EXPECT_EQ(nic().counters().bytes_delivered, 5 * kMtu);
}

TEST_F(ReadSinkTest, ALostRequestIsSentAgainAfterANakOrATimeout) {
  settings().retry_limit = 2;
  offer(0, 0, kMtu);
  sent_within(1us);
  answer(syndrome::kSequenceError, 0);
  EXPECT_EQ(sent_within(999us), Lines{"read 0 @0 +1024"});
  EXPECT_EQ(sent_within(2us), Lines{"read 0 @0 +1024"});
  EXPECT_EQ(sent_within(1s), Lines{"read 0 @0 +1024"});
  EXPECT_THAT(take_events(), ElementsAre("failed"));
}

TEST_F(ReadSinkTest, WithoutCnpsAMarkDoesNotLengthenItsTimeout) {
  use_controller("none");
  offer(0, 0, 2 * kMtu);
  sent_within(1us);
  respond(0, kMtu, true);
  EXPECT_EQ(sent_within(1001us), Lines{"read 1 @1024 +1024"});
}

TEST_F(ReadSinkTest, ItAnswersAProbeAndTakesNoWrite) {
  write(0, true);
  receive(build({.opcode = Opcode::kWriteOnly, .ack_request = true, .psn = Psn(-1)}));
  EXPECT_EQ(sent_within(1us), Lines{"ack 16777215"});
  EXPECT_EQ(nic().counters().bytes_delivered, 0);
}

TEST_F(ReadSinkTest, ItAsksForNoMoreThanTheWindow) {
  settings().window = 4 * kMtu;
  offer(0, 0, 5 * kMtu);
  EXPECT_EQ(sent_within(1us), (Lines{"read 0 @0 +2048", "read 2 @2048 +2048"}));
  respond(0);
  respond(1);
  EXPECT_EQ(sent_within(1us), Lines{"read 4 @4096 +1024"});
}

TEST_F(ReadSinkTest, MarksDrawCnpsAndASourceThatManyHaveSlowedIsNotLate) {
  offer(0, 0, 31 * kMtu);
  sent_within(1us);
  for (Sequence psn = 0; psn < 30; ++psn) respond(psn, kMtu, true);
  // The timeout is 1 ms, and 1,126 B take 9.008 ms at 1 Mb/s.
  EXPECT_THAT(sent_within(10ms), testing::AllOf(testing::Contains("cnp"), testing::Each("cnp")));
  EXPECT_EQ(sent_within(10us), Lines{"read 30 @30720 +1024"});
}

class EveryThirdMark : public Receiver {
 public:
  explicit EveryThirdMark(ReceiverAccess& access) : access_(access) {}
  void on_packet(FlowId /*flow*/, const ReceivedPacket& packet) override {
    if (packet.is_marked && ++marks_ % 3 == 0) access_.wake_at(access_.now() + 500ns);
  }
  void on_timer() override { access_.send_cnp(0); }

 private:
  ReceiverAccess& access_;
  int marks_ = 0;
};

class NicWithAnotherReceiver : public NicTest {
  class Thirds : public ReceiverAlgorithm {
    std::unique_ptr<Receiver> start_receiver(ReceiverAccess& access) const override {
      return std::make_unique<EveryThirdMark>(access);
    }
  };

 protected:
  NicWithAnotherReceiver() : NicTest(std::make_shared<Thirds>()) {}
};

TEST_F(NicWithAnotherReceiver, SendsTheCnpsThatItAsksFor) {
  for (Sequence psn = 0; psn < 7; ++psn) {
    write(psn, false, Opcode::kWriteOnly, true);
    sent_within(1us);
  }
  constexpr Time kCnp{98 * 80};
  EXPECT_THAT(departure_times(), ElementsAre(2500ns + kCnp, 5500ns + kCnp));
}

TEST_F(NicTest, PacesAtTheControllersRate) {
  receive(build({.opcode = Opcode::kCnp}));
  post(kMB);
  sent_within(3us);  // at 85% of 100G, until the first cut
  const std::vector<Time>& times = departure_times();
  EXPECT_NEAR(static_cast<double>((times.at(20) - times.at(10)).count()), 10 * 1106 * 80 / 0.85, 10);
}

TEST_F(NicTest, ARateIncreaseMovesThePendingSend) {
  settings().ack_every = 65536;
  post(kGiB);
  // Cut to 1 Mb/s, at which the next packet is 8.8 ms away.
  for (int round = 0; round < 2500; ++round) {
    receive(build({.opcode = Opcode::kCnp}));
    sent_within(4us);
  }
  EXPECT_THAT(sent_within(290us), IsEmpty());
  EXPECT_GT(sent_within(20us).size(), 10);
}

TEST_F(NicTest, CountsFramesThatItCannotUse) {
  const Frame corrupt = build({.opcode = Opcode::kWriteOnly, .payload_size = 64});
  corrupt.data()[100] ^= 1U;
  receive(corrupt);
  const Frame misdirected = build({.opcode = Opcode::kWriteOnly});
  misdirected.data()[5] = 9;
  receive(misdirected);
  const Frame foreign = build({.opcode = Opcode::kWriteOnly});
  foreign.data()[12] = 0x12;
  receive(foreign);
  const Frame nonsense = build({.opcode = Opcode::kWriteOnly});
  nonsense.data()[kPlainLayout.bth] = 0x1F;  // a reserved opcode
  receive(nonsense);
  const PortCounters& counters = nic().ports()[0].counters();
  EXPECT_EQ(counters.dropped(DropCause::kBadIcrc), 1);
  EXPECT_EQ(counters.dropped(DropCause::kUnknownQueuePair), 2);
  EXPECT_EQ(counters.dropped(DropCause::kMalformed), 1);
  EXPECT_EQ(nic().counters().bytes_delivered, 0);
}

}  // namespace
}  // namespace sluice::test
