// Transport "rc": InfiniBand's reliable connection (volume 1, section 9.7). The responder takes packets in
// order only, and the requester resends everything from the first one missing.
#include "traffic-gen/nic/rc_requester.hpp"
#include "traffic-gen/nic/responder.hpp"

namespace sluice {
namespace {

class GoBackNRequester final : public RcRequester {
 public:
  using RcRequester::RcRequester;

 private:
  void on_nak(const RocePacket& packet, Sequence psn, Time now) override {
    if (psn < acknowledged_ || psn >= sent_) return;
    acknowledge_before(psn, now);
    if (syndrome::is_not_ready(packet.syndrome())) {
      hold_until(now + syndrome::not_ready_delay(packet.syndrome()));
    } else if (packet.syndrome() == syndrome::kSequenceError) {
      report_loss(1, now);
    } else {
      return fail(Failure::kRefused, now);
    }
    restart_timeout();
    resend(psn, sent_);
  }

  void on_timeout() override { resend(acknowledged_, sent_); }
};

class GoBackNResponder final : public Responder {
 public:
  using Responder::Responder;

 private:
  void receive(const RocePacket& packet, Time now) override {
    const Sequence sequence = packet.psn().nearest_to(frontier());
    if (sequence == frontier()) [[likely]] {
      accept(packet, now);
    } else if (sequence > frontier()) {
      ++counters().out_of_order;
      // One NAK for each gap: every further one would send the requester back again.
      if (is_in_step()) send_acknowledge(syndrome::kSequenceError, frontier(), writes_done_);
      set_in_step(false);
    } else {
      count_duplicate(packet);
      send_acknowledge(syndrome::kAck, frontier() - 1, writes_done_);
    }
  }

  void accept(const RocePacket& packet, Time now) {
    if (!may_write(packet)) return refuse(syndrome::kAccessError, frontier());
    if (!fits(packet)) return refuse(syndrome::kInvalidRequest, frontier());
    set_in_step(true);
    if (has_reth(packet.opcode())) address_ = packet.address();
    count_written(packet);
    place(address_, packet);
    address_ += static_cast<std::uint64_t>(packet.payload_size());
    if (ends_write(packet.opcode())) ++writes_done_;
    if (packet.ack_request() || owes_feedback(packet))
      send_acknowledge(syndrome::kAck, frontier(), writes_done_, &packet);
    set_frontier(frontier() + 1);
    if (has_immediate(packet.opcode())) complete_message(packet.immediate(), now);
  }

  Sequence writes_done_ = 0;
  // Of the WRITE under way. Packets whose bytes are of no interest may be absorbed without moving it.
  std::uint64_t address_ = 0;
};

const bool kGoBackN =
    Registry<TransportKind>::add("rc", {.summary = "go-back-N.",
                                        .title = "RC",
                                        .framing = Framing::kPerMessage,
                                        .goes_back_n = true,
                                        .is_standard = true,
                                        .make_requester = make_end<Requester, GoBackNRequester>,
                                        .make_responder = make_end<Responder, GoBackNResponder>});

}  // namespace
}  // namespace sluice
