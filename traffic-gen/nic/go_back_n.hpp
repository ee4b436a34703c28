#pragma once

#include "traffic-gen/nic/responder.hpp"

namespace sluice {

/// A responder that takes requests in order only (InfiniBand Architecture, volume 1, section 9.7).
/// `Derived::accept()` gets the one that is next in line.
template <class Derived>
class InOrderResponder : public Responder {
 public:
  using Responder::Responder;

 protected:
  void receive(const RocePacket& packet, Time now) override {
    const Sequence sequence = packet.psn().nearest_to(frontier());
    if (sequence == frontier()) [[likely]] {
      static_cast<Derived*>(this)->accept(packet, now);
    } else if (sequence > frontier()) {
      ++counters().out_of_order;
      // One NAK for each gap: every further one would send the requester back again.
      if (!is_in_step() && now < repeat_nak_at_) return;
      send_acknowledge(syndrome::kSequenceError, frontier(), requests_done_);
      repeat_nak_at_ = now + settings().nak_interval.value_or(kNever);
      note_gap(packet, now);
      set_in_step(false);
    } else {
      count_duplicate(packet);
      send_acknowledge(syndrome::kAck, frontier() - 1, requests_done_);
    }
  }

  /// Once accept() has taken the packet.
  void advance(const RocePacket& packet, bool ends_request) {
    set_in_step(true);
    if (ends_request) ++requests_done_;
    if (packet.ack_request() || owes_feedback(packet))
      send_acknowledge(syndrome::kAck, frontier(), requests_done_, &packet);
    set_frontier(frontier() + 1);
  }

 private:
  Sequence requests_done_ = 0;
  Time repeat_nak_at_ = kNever;
};

/// Null unless the packet is an offer or a release.
inline const ReadOffer* offer_in(const RocePacket& packet) {
  const bool fits = packet.opcode() == Opcode::kSendOnly && packet.payload_size() == sizeof(ReadOffer);
  return fits && packet.payload() != nullptr ? &header_at<ReadOffer>(packet.payload()) : nullptr;
}

// The two ends of a connection whose data goes by READ.
std::unique_ptr<Requester> make_read_source(const Connection& connection, const NicResources& nic);
std::unique_ptr<Responder> make_read_sink(const Connection& connection, const NicResources& nic);

}  // namespace sluice
