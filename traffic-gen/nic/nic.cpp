#include "traffic-gen/nic/nic.hpp"

#include "core/error.hpp"
#include "traffic-gen/streams/host_streams.hpp"
#include "wire/format/neighbours.hpp"
#include "wire/icrc.hpp"

namespace sluice {
namespace {

// With room for what a transport adds.
constexpr std::size_t kRequesterLines = sizeof(Requester) / kCacheLine + 4;
constexpr std::size_t kResponderLines = sizeof(Responder) / kCacheLine + 3;

}  // namespace

Nic::Nic(const Config& config, ConnectionDirectory& directory, FramePools& pools)
    : plane_count_(static_cast<Plane>(config.ports.size())),
      address_(config.address),
      pools_(pools),
      draws_(config.draws),
      source_router_(config.source_router),
      for_device_(config.zeroed_pool != nullptr ? std::make_unique<ZeroedFrames>(config.zeroed_pool)
                                                : nullptr),
      receivers_(responder_timers_, config.receivers),
      resources_{
          pools_,    {},         counters_,     source_router_, draws_,         for_device_.get(),
          directory, receivers_, run_template_, waiting_flows_, notice_budget_, config.takes_short_cuts} {
  ports_.reserve(plane_count_);
  for (const EgressPort::Config& port : config.ports)
    ports_.emplace_back(port, config.scheduler, config.largest_frame);
  resources_.ports = ports_;
  if (config.receive_buffer)
    receive_buffer_ = std::make_unique<ReceiveBuffer>(*config.receive_buffer, ports_);
}

void Nic::post(std::uint32_t local_qp, const OutgoingMessage& message, Time now) {
  const Sender sender = sender_of(local_qp);
  sender.requester->post(message, now);
  refresh(sender, now);
  plan_transmission(now);
}

void Nic::inject(Frame frame, Priority priority, Time now) {
  ports_[0].enqueue(std::move(frame), priority);
  plan_transmission(now);
}

void Nic::probe(std::uint32_t local_qp, Time now) {
  Requester& requester = *sender_of(local_qp).requester;
  // Probes must not pile up behind a port that cannot send.
  const EgressPort& port = ports_[0];
  const bool is_stopped =
      port.free_at() == kNever || port.open_at(requester.priority()) > later(port.free_at(), now);
  if (!is_stopped) requester.probe(now);
  plan_transmission(now);
}

Nic::Sender Nic::sender_of(std::uint32_t local_qp) {
  const QueuePair* const queue_pair = find(local_qp, Role::kRequester);
  if (queue_pair == nullptr) throw RunError("a job used a queue pair that does not exist");
  return senders_[queue_pair->index];
}

const Nic::QueuePair* Nic::find(std::uint32_t number, Role role) {
  const QueuePair& cached = recent_[number % recent_.size()];
  return cached.number == number && cached.role == role ? &cached : open(number, role);
}

[[gnu::noinline]] const Nic::QueuePair* Nic::open(std::uint32_t number, Role role) {
  auto known = queue_pairs_.find(number);
  if (known == queue_pairs_.end()) {
    const std::optional<Connection> connection = resources_.directory.connection_of(number);
    if (!connection || connection->role != role) return nullptr;

    std::uint32_t index = 0;
    if (role == Role::kRequester) {
      const Priority lane = connection->lanes[connection->priority];
      SendQueue& queue = send_queues_[lane];
      index = requester_timers_.add_slot();
      requesters_.push_back(connection->transport()->make_requester(*connection, resources_));
      queue.ready_at.resize(plane_count_);
      for (SendOrder& order : queue.ready_at) order.add_slot();
      senders_.push_back({requesters_.back().get(), index, static_cast<std::uint32_t>(queue.senders.size())});
      queue.senders.push_back(senders_.back());
      used_priorities_ |= mask_of(lane);
      only_order_ = plane_count_ == 1 && used_priorities_ == mask_of(lane) ? queue.ready_at.data() : nullptr;
    } else {
      index = responder_timers_.add_slot() - kFirstResponderSlot;
      responders_.push_back(connection->transport()->make_responder(*connection, resources_));
      may_absorb_ |= responders_.back()->may_absorb() && connection->sender->ack_every() > 1;
    }
    known = queue_pairs_.emplace(number, QueuePair{number, role, index}).first;
  }
  return known->second.role == role ? &(recent_[number % recent_.size()] = known->second) : nullptr;
}

void Nic::prefetch(Node::Turn turn) const {
  const Requester* const requester = last_sender_.requester;
  if (turn == Node::Turn::kNext) {
    for (const EgressPort& port : ports_) port.prefetch_queues(control_priorities_);
    if (last_responder_ != nullptr) last_responder_->prefetch();
    if (requester == nullptr) return;
    requester->prefetch();
    const SendQueue& queue = send_queues_[requester->priority()];
    prefetch_lines(queue.ready_at.data());
    prefetch_to_read(&queue.senders[last_sender_.slot]);
    return;
  }
  for (const EgressPort& port : ports_) port.prefetch(used_priorities_ | control_priorities_);
  prefetch_lines(&resources_, 2);
  if (last_responder_ != nullptr) {
    prefetch_lines(last_responder_, kResponderLines);
    prefetch_to_read(&responders_[last_responders_index_]);
    responder_timers_.prefetch(kFirstResponderSlot + last_responders_index_);
  }
  if (requester == nullptr) return;
  prefetch_lines(requester, kRequesterLines);
  prefetch_to_read(&senders_[last_sender_.index]);
  requester_timers_.prefetch(last_sender_.index);
  for_each_priority(used_priorities_, [this](Priority each) { prefetch_lines(&send_queues_[each], 2); });
}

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

void Nic::on_due(Time now, Time quiet_until, Departures& departures) {
  if (requester_timers_.earliest() <= now) {
    const std::uint32_t index = requester_timers_.earliest_slot();
    Requester& requester = *senders_[index].requester;
    requester.on_timer(now);
    requester_timers_.set(index, requester.next_timer());
    refresh(senders_[index], now);
  } else if (responder_timers_.earliest() <= now) {
    run_responder_timer(now);
  } else {
    transmit(now, quiet_until, departures);
  }
  plan_transmission(now);
}

[[gnu::noinline]] void Nic::run_responder_timer(Time now) {
  const std::uint32_t slot = responder_timers_.earliest_slot();
  if (slot == Receivers::kTimerSlot) return receivers_.on_timer(now);
  Responder& responder = *responders_[slot - kFirstResponderSlot];
  responder.on_timer(now);
  responder_timers_.set(slot, responder.next_timer());
}

void Nic::extend_pauses(Time skipped_from, Time skipped_until) {
  for (EgressPort& port : ports_) port.extend_pauses(skipped_from, skipped_until);
  plan_transmission(skipped_until);
}

void Nic::block_port(Plane plane, bool blocked, Time now) {
  ports_[plane].set_blocked(blocked, now);
  plan_transmission(now);
}

void Nic::change_link(Plane plane, const LinkChange& change, Time now) {
  ports_[plane].change_link(change, now);
  if (change.storm) receive_buffer_->change_storm(plane, *change.storm, now);
  for (const Sender& sender : senders_) {
    sender.requester->follow_links(now);
    refresh(sender, now);
  }
  plan_transmission(now);
}

void Nic::retime(Time now) {
  const auto connection_of = [this](const auto& end) {
    return resources_.directory.connection_of(end.local_qp()).value();
  };
  for (const auto& responder : responders_) responder->retime(connection_of(*responder));
  for (const Sender& sender : senders_) {
    sender.requester->retime(connection_of(*sender.requester), now);
    refresh(sender, now);
  }
}

void Nic::follow_settings(Time now) {
  for (const Sender& sender : senders_) {
    sender.requester->follow_settings(now);
    refresh(sender, now);
  }
  plan_transmission(now);
}

std::vector<FlowRecord> Nic::flow_records(Time now) const {
  std::vector<FlowRecord> records;
  records.reserve(requesters_.size());
  for (const auto& requester : requesters_) records.push_back(requester->record(now));
  return records;
}

void Nic::sample(Time now, std::vector<FlowSample>& samples) const {
  for (const auto& requester : requesters_) {
    if (std::optional<FlowSample> sample = requester->sample(now)) samples.push_back(std::move(*sample));
  }
}

Priority Nic::choose_priority(Plane plane, Time now) {
  EgressPort& port = ports_[plane];
  const PriorityMask with_control = port.backlogged();
  const PriorityMask candidates = with_control | used_priorities_;
  if ((candidates & (candidates - 1)) == 0) return static_cast<Priority>(std::countr_zero(candidates));
  if (const std::optional<Priority> strict = port.strict_ahead_of(used_priorities_, now)) return *strict;

  PriorityMask waiting = with_control;
  for_each_priority(used_priorities_, [&](Priority priority) {
    if (send_queues_[priority].ready_at[plane].earliest() <= now) waiting |= mask_of(priority);
  });
  return port.pick(waiting, now, [&](Priority each) {
    return wire_bytes(contains(with_control, each) ? port.queue(each).head_size()
                                                   : first_sender(plane, each).requester->next_frame_size());
  });
}

void Nic::transmit(Time now, Time quiet_until, Departures& departures) {
  // Of the ports that could send, the next in turn.
  Plane plane = 0;
  if (plane_count_ > 1) {
    do last_plane_ = static_cast<Plane>((last_plane_ + 1) % plane_count_);
    while (next_send(last_plane_) > now);
    plane = last_plane_;
  }
  EgressPort& port = ports_[plane];
  if (port.control_due_at() <= now) [[unlikely]] {
    return port.transmit_control(pools_, address_.mac, kMostQuanta, now, departures);
  }
  const Priority priority = choose_priority(plane, now);
  if (contains(port.backlogged(), priority)) {
    control_priorities_ |= mask_of(priority);
    QueuedFrame control = port.dequeue(priority);
    if (streams_ != nullptr) streams_->on_departure(control.frame, now, port.rate());
    return port.transmit(std::move(control.frame), control.size, priority, now, departures);
  }
  const Sender sender = last_sender_ = first_sender(plane, priority);
  if (sender.requester->may_send_runs()) {
    send_run(sender, plane, {now, quiet_until}, departures);
  } else {
    send_frame(*sender.requester, plane, now, departures);
  }
  reorder(sender);
}

void Nic::send_frame(Requester& requester, Plane plane, Time now, Departures& departures) {
  Frame frame = requester.take_frame(plane, now);
  const Bytes size = frame.size();
  ports_[plane].transmit(std::move(frame), size, requester.priority(), now, departures);
  requester.update_records(now);
}

void Nic::send_run(const Sender& sender, Plane plane, Window quiet, Departures& departures) {
  Requester& requester = *sender.requester;
  const Priority priority = requester.priority();
  const EgressPort& port = ports_[plane];
  Time now = quiet.from;
  // With no rival for the port, it keeps its turn for as long as it would win the next one anyway.
  const bool is_alone = only_order_ != nullptr && port.backlogged() == 0;
  const Time end = is_alone ? earlier(earlier(quiet.until, port.control_due_at()),
                                      earlier(requester_timers_.earliest(), responder_timers_.earliest()))
                            : now;
  const Time rival_ready = send_queues_[priority].ready_at[plane].earliest_besides(sender.slot);
  // The first frame goes in any case.
  const auto limit = [&] { return later(earlier(end, requester.next_timer()), quiet.from + Time{1}); };
  do {
    now = requester.send_plain_run({now, limit()}, rival_ready, departures);
    if (now >= limit()) break;
    send_frame(requester, plane, now, departures);
    now = later(requester.ready_at(), port.open_at(priority));
    // Its controller may have sent a notice.
  } while (requester.ready_at() < rival_ready && now < limit() && port.backlogged() == 0);
  requester.update_records(quiet.from);
}

void Nic::refresh(const Sender& sender, Time now) {
  sender.requester->update_records(now);
  reorder(sender);
}

void Nic::reorder(const Sender& sender) {
  const Requester& requester = *sender.requester;
  if (only_order_ != nullptr) [[likely]] {
    only_order_->set(sender.slot, requester.ready_at());
  } else {
    SendOrder* const orders = send_queues_[requester.priority()].ready_at.data();
    for (Plane plane = 0; plane < plane_count_; ++plane)
      orders[plane].set(sender.slot, (requester.planes() >> plane & 1U) != 0 ? requester.ready_at() : kNever);
  }
  // Every ACK pushes the timeout back. Letting the old deadline fire for nothing is cheaper than moving it.
  requester_timers_.bring_forward(sender.index, requester.next_timer());
}

Time Nic::next_send(Plane plane) const {
  const EgressPort& port = ports_[plane];
  Time earliest = port.next_departure();
  for_each_priority(used_priorities_, [&](Priority priority) {
    earliest =
        earlier(earliest, later(send_queues_[priority].ready_at[plane].earliest(), port.open_at(priority)));
  });
  return earliest;
}

void Nic::plan_transmission(Time now) {
  if (only_order_ == nullptr || ports_[0].has_closed_priority(now)) [[unlikely]] {
    return plan_for_all_ports(now);
  }
  transmit_at_ =
      later(ports_[0].next_start(earlier(only_order_->earliest(), ports_[0].control_due_at())), now);
}

[[gnu::noinline, gnu::flatten]] void Nic::plan_for_all_ports(Time now) {
  Time earliest = next_send(0);
  for (Plane plane = 1; plane < plane_count_; ++plane) earliest = earlier(earliest, next_send(plane));
  transmit_at_ = later(earliest, now);
}

}  // namespace sluice
