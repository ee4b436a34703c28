// A frame arrives: the NIC checks it, and hands it to its queue pair.
#include "traffic-gen/nic/nic.hpp"
#include "traffic-gen/streams/host_streams.hpp"
#include "wire/format/neighbours.hpp"
#include "wire/icrc.hpp"

namespace sluice {

std::size_t Nic::absorb(std::span<const TimedFrame> burst) {
  std::size_t count = 0;
  while (may_absorb_ && count < burst.size()) {
    if (predicted_ != nullptr) count += absorb_predicted(burst.subspan(count));
    if (count == burst.size() || !absorb_any(burst[count].view())) break;
    (void)burst[count++].claim();
  }
  return count;
}

std::size_t Nic::absorb_predicted(std::span<const TimedFrame> burst) {
  Responder& responder = *predicted_;
  const Sequence first = responder.frontier();
  if (!prediction_.matches(burst.front().view(), Psn(first))) return 0;
  const std::int64_t most =
      std::min(std::ssize(burst), responder.room_for(prediction_.has_reth(), prediction_.payload_size()));
  const std::size_t payload_at = kPlainLayout.bth + kBthSize + (prediction_.has_reth() ? kRethSize : 0);
  const TimedFrame* const prefetch_end = last_to_prefetch(burst);
  std::int64_t count = 0;
  for (const TimedFrame* next = burst.data(); count < most; ++next) {
    if (next < prefetch_end) Frame::prefetch_for_reuse(next[kPrefetchDistance].mbuf());
    if (prediction_.is_whole() && !is_intact(next->view(), kPlainLayout, payload_at)) break;
    (void)next->claim();
    if (++count < most && !prediction_.matches(next[1].view(), Psn(first + count))) break;
  }
  responder.absorb(count, prediction_.has_reth(), prediction_.payload_size());
  return static_cast<std::size_t>(count);
}

bool Nic::absorb_any(FrameView frame) {
  if (!has_plain_layout(frame.stored) || !bth_of(frame.data(), kPlainLayout).is_plain_data()) return false;
  const std::optional<RocePacket> packet = RocePacket::parse(frame, kPlainLayout);
  if (!packet || packet->congested() || !is_for_me(frame)) return false;
  const QueuePair& cached = recent_[packet->destination_qp() % recent_.size()];
  if (cached.number != packet->destination_qp() || cached.role != Role::kResponder) return false;
  Responder& responder = *responders_[cached.index];
  if (!responder.can_absorb(*packet) || !is_intact(frame, kPlainLayout, *packet)) return false;
  responder.absorb(1, has_reth(packet->opcode()), packet->payload_size());
  prediction_.expect_more_like(frame, *packet);
  predicted_ = &responder;
  return true;
}

/// As in the switch, one path is compiled twice, and for the usual frame its offsets are constants.
void Nic::on_arrival(Time now, Plane plane, const Frame& frame) {
  if (has_plain_layout(frame.stored())) [[likely]] {
    return receive(now, plane, frame, kPlainLayout);
  }
  on_unusual_arrival(now, plane, frame);
}

[[gnu::noinline, gnu::flatten]] void Nic::on_unusual_arrival(Time now, Plane plane, const Frame& frame) {
  receive(now, plane, frame, parse_layout(frame.stored()));
}

void Nic::receive(Time now, Plane plane, const Frame& frame, Layout layout) {
  if (layout.network == Network::kMacControl) [[unlikely]] {
    ports_[plane].obey(frame, now);
    return plan_transmission(now);
  }
  const std::optional<RocePacket> packet = RocePacket::parse(frame, layout);
  if (!packet || !is_known(packet->opcode())) [[unlikely]] {
    return on_other_frame(frame, layout, plane, now);
  }
  if (!is_intact(frame, layout, *packet)) [[unlikely]] {
    return ports_[plane].counters().count_drop(DropCause::kBadIcrc);
  }
  if (!is_for_me(frame)) [[unlikely]] {
    return ports_[plane].counters().count_drop(DropCause::kUnknownQueuePair);
  }
  dispatch(*packet, plane, now);
}

void Nic::on_buffered_arrival(Time now, Plane plane, Frame frame) {
  if (const Frame urgent = receive_buffer_->accept(std::move(frame), plane, now))
    on_unusual_arrival(now, plane, urgent);
  plan_transmission(now);
}

void Nic::take_buffered(Time now) {
  const QueuedFrame next = receive_buffer_->take(now);
  on_unusual_arrival(now, next.ingress, next.frame);
  plan_transmission(now);
}

bool Nic::is_intact(FrameView frame, Layout layout, const RocePacket& packet) {
  return !frame.is_whole() ||
         is_intact(frame, layout, static_cast<std::size_t>(packet.payload() - frame.data()));
}

/// The ICRC follows any payload, so there are always four bytes to look at.
[[gnu::noinline]] bool Nic::is_intact(FrameView frame, Layout layout, std::size_t payload_at) {
  if (header_at<Le32>(frame.data(), payload_at) != 0) return icrc_is_right(frame.stored, layout);
  if (!zero_icrc_) zero_icrc_ = std::make_unique<ZeroPayloadIcrc>();
  return zero_icrc_->is_right(frame.stored, layout, payload_at);
}

[[gnu::noinline]] void Nic::on_other_frame(const Frame& frame, Layout layout, Plane plane, Time now) {
  EgressPort& port = ports_[plane];
  if (layout.network == Network::kRunt) return port.counters().count_drop(DropCause::kMalformed);
  if (const auto packet =
          streams_ != nullptr && is_for_me(frame) ? StreamPacket::parse(frame, layout) : std::nullopt) {
    if (frame.is_whole() && !is_intact(frame, layout, packet->payload_at()))
      return port.counters().count_drop(DropCause::kBadIcrc);
    if (streams_->on_arrival(frame, *packet, now)) return;
  }
  if (const auto trimmed = mrc::Trimmed::parse(frame, layout); trimmed && is_for_me(frame))
    return on_trimmed(*trimmed, plane, now);
  const std::vector<std::uint8_t> answer = answer_neighbour(frame.stored(), layout, address_);
  // Broadcasts and multicasts are a subnet's usual chatter.
  if (answer.empty() && !is_group_address(ethernet_of(frame.data()).destination))
    port.counters().count_drop(layout.bth == 0 ? DropCause::kUnknownQueuePair : DropCause::kMalformed);
  constexpr Bytes kMostQueuedAnswers = 64 * kKiB;
  if (answer.empty() || port.queue(0).bytes() > kMostQueuedAnswers) return;
  port.enqueue(pools_.copy_of(answer), 0);
  plan_transmission(now);
}

void Nic::on_trimmed(const mrc::Trimmed& packet, Plane plane, Time now) {
  const QueuePair* const queue_pair = find(packet.destination_qp, Role::kResponder);
  if (queue_pair == nullptr) return ports_[plane].counters().count_drop(DropCause::kUnknownQueuePair);
  responders_[queue_pair->index]->on_trimmed(packet, plane, now);
  plan_transmission(now);
}

void Nic::dispatch(const RocePacket& packet, Plane plane, Time now) {
  const Opcode opcode = packet.opcode();
  const Role role = is_control(opcode) ? Role::kRequester : Role::kResponder;
  const QueuePair* const queue_pair = find(packet.destination_qp(), role);
  if (queue_pair == nullptr) [[unlikely]] {
    return dispatch_unusual(packet, plane, now);
  }
  // A completion can post a message and so open another queue pair: hold no reference into the tables.
  const std::uint32_t index = queue_pair->index;
  if (role == Role::kResponder) {
    if (responders_[index]->takes_as_data(opcode)) return give_to_responder(index, packet, plane, now);
  } else if (senders_[index].requester->takes_as_answer(opcode)) {
    return give_to_requester(index, packet, plane, now);
  }
  dispatch_unusual(packet, plane, now);
}

/// Notices go both ways. Under READ, both ends make requests and both answer them. The packet comes by value,
/// so that the usual path can keep its own in registers.
[[gnu::noinline]] void Nic::dispatch_unusual(RocePacket packet, Plane plane, Time now) {
  const Opcode opcode = packet.opcode();
  const std::optional<Tag> notice =
      opcode == Opcode::kNotice ? telemetry::read_tag(packet.telemetry()) : std::nullopt;
  if (const QueuePair* const sink = find(packet.destination_qp(), Role::kResponder)) {
    if (notice) {
      responders_[sink->index]->on_notice(*notice, {plane, packet.source_port()}, now);
      return plan_transmission(now);
    }
    if (responders_[sink->index]->takes_besides(packet))
      return give_to_responder(sink->index, packet, plane, now);
  } else if (const QueuePair* const source = find(packet.destination_qp(), Role::kRequester)) {
    if (const Sender sender = senders_[source->index]; notice) {
      sender.requester->on_notice(*notice, now);
      refresh(sender, now);
      return plan_transmission(now);
    }
    if (senders_[source->index].requester->is_read() && (opcode == Opcode::kReadRequest || is_send(opcode)))
      return give_to_requester(source->index, packet, plane, now);
  }
  ports_[plane].counters().count_drop(DropCause::kUnknownQueuePair);
}

void Nic::give_to_responder(std::uint32_t index, const RocePacket& packet, Plane plane, Time now) {
  Responder& responder = *(last_responder_ = responders_[last_responders_index_ = index].get());
  responder.on_request(packet, plane, now);
  responder_timers_.bring_forward(kFirstResponderSlot + index, responder.next_timer());
  if (ports_[plane].backlogged() != 0) plan_transmission(now);
}

void Nic::give_to_requester(std::uint32_t index, const RocePacket& packet, Plane plane, Time now) {
  senders_[index].requester->on_control(packet, plane, now);
  refresh(senders_[index], now);
  plan_transmission(now);
}

}  // namespace sluice
