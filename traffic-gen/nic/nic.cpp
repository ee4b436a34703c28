#include "traffic-gen/nic/nic.hpp"

#include "traffic-gen/nic/transport.hpp"
#include "wire/icrc.hpp"
#include "wire/neighbours.hpp"

namespace sluice {

Nic::Nic(const Config& config, ConnectionDirectory& directory, FramePools& pools)
    : address_(config.address),
      port_(config.port, config.scheduler, config.largest_frame),
      directory_(directory),
      pools_(pools),
      for_device_(config.zeroed_pool != nullptr ? std::make_unique<ZeroedFrames>(config.zeroed_pool)
                                                : nullptr) {}

void Nic::post(std::uint32_t local_qp, const OutgoingMessage& message, Time now) {
  const Sender sender = sender_of(local_qp);
  sender.requester->post(message);
  refresh(sender);
  plan_transmission(now);
}

bool Nic::reaches_peer(std::uint32_t local_qp, Time now) {
  Requester& requester = *sender_of(local_qp).requester;
  if (requester.has_been_answered()) return true;
  // Probes must not pile up behind a port that cannot send.
  if (port_.open_at(requester.priority()) <= now) requester.probe();
  plan_transmission(now);
  return false;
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
    const std::optional<Connection> connection = directory_.connection_of(number);
    if (!connection || connection->role != role) return nullptr;
    const TransportEnds transport = ends_of(connection->sender->settings.transport);
    const NicResources resources{pools_, port_, counters_, for_device_.get()};
    std::uint32_t index = 0;
    if (role == Role::kRequester) {
      SendQueue& queue = send_queues_[connection->priority];
      index = requester_timers_.add_slot();
      requesters_.push_back(transport.make_requester(*connection, resources));
      senders_.push_back({requesters_.back().get(), index, queue.ready_at.add_slot()});
      queue.senders.push_back(senders_.back());
      used_priorities_ |= mask_of(connection->priority);
    } else {
      index = responder_timers_.add_slot();
      responders_.push_back(transport.make_responder(*connection, resources));
    }
    known = queue_pairs_.emplace(number, QueuePair{number, role, index}).first;
  }
  return known->second.role == role ? &(recent_[number % recent_.size()] = known->second) : nullptr;
}

bool Nic::absorb(const Frame& frame) {
  if (!has_plain_layout(frame.stored()) || !is_plain_data(frame.data() + kPlainLayout.bth)) return false;
  const std::optional<RocePacket> packet = RocePacket::parse(frame, kPlainLayout);
  if (!packet || packet->congested() || !is_for_me(frame)) return false;
  const QueuePair& cached = recent_[packet->destination_qp() % recent_.size()];
  if (cached.number != packet->destination_qp() || cached.role != Role::kResponder) return false;
  Responder& responder = *responders_[cached.index];
  if (!responder.can_absorb(*packet) || (frame.is_whole() && !is_intact(frame, kPlainLayout, *packet)))
    return false;
  responder.absorb(*packet);
  return true;
}

void Nic::on_arrival(Time now, const Frame& frame) {
  const Layout layout = parse_layout(frame.stored());
  if (layout.network == Network::kMacControl) [[unlikely]] {
    port_.obey(frame, now);
    return plan_transmission(now);
  }
  const std::optional<RocePacket> packet = RocePacket::parse(frame, layout);
  if (!packet || !is_known(packet->opcode())) [[unlikely]] {
    return on_other_frame(frame, layout, now);
  }
  if (frame.is_whole() && !is_intact(frame, layout, *packet)) [[unlikely]] {
    return port_.counters().count_drop(DropCause::kBadIcrc);
  }
  if (!is_for_me(frame)) [[unlikely]] {
    return port_.counters().count_drop(DropCause::kUnknownQueuePair);
  }
  dispatch(*packet, now);
}

[[gnu::noinline]] bool Nic::is_intact(const Frame& frame, Layout layout, RocePacket packet) {
  if (packet.payload_size() == 0 || load_raw<std::uint32_t>(packet.payload()) != 0)
    return icrc_is_right(frame.stored(), layout);
  if (!zero_icrc_) zero_icrc_ = std::make_unique<ZeroPayloadIcrc>();
  return zero_icrc_->is_right(frame.stored(), layout,
                              static_cast<std::size_t>(packet.payload() - frame.data()));
}

[[gnu::noinline]] void Nic::on_other_frame(const Frame& frame, Layout layout, Time now) {
  if (layout.network == Network::kRunt) return port_.counters().count_drop(DropCause::kMalformed);
  const std::vector<std::uint8_t> answer = answer_neighbour(frame.stored(), layout, address_);
  // Broadcasts and multicasts are a subnet's usual chatter.
  if (answer.empty() && !is_group_address(frame.data())) port_.counters().count_drop(DropCause::kMalformed);
  constexpr Bytes kMostQueuedAnswers = 64 * kKiB;
  if (answer.empty() || port_.queue(0).bytes() > kMostQueuedAnswers) return;
  port_.enqueue(pools_.copy_of(answer), 0);
  plan_transmission(now);
}

void Nic::dispatch(const RocePacket& packet, Time now) {
  const Role role = is_write(packet.opcode()) ? Role::kResponder : Role::kRequester;
  const QueuePair* const queue_pair = find(packet.destination_qp(), role);
  if (queue_pair == nullptr) [[unlikely]] {
    return port_.counters().count_drop(DropCause::kUnknownQueuePair);
  }
  // A completion can post a message and so open another queue pair: hold no reference into the tables.
  const std::uint32_t index = queue_pair->index;
  if (role == Role::kResponder) {
    Responder& responder = *responders_[index];
    responder.on_write(packet, now);
    responder_timers_.bring_forward(index, responder.next_timer());
    if (port_.backlogged() != 0) plan_transmission(now);
    return;
  }
  Requester& requester = *senders_[index].requester;
  if (packet.opcode() == Opcode::kCnp) {
    requester.on_cnp(now);
  } else {
    requester.on_acknowledge(packet, now);
  }
  refresh(senders_[index]);
  plan_transmission(now);
}

void Nic::on_due(Time now, Time quiet_until, Departures& departures) {
  if (requester_timers_.earliest() <= now) {
    const std::uint32_t index = requester_timers_.earliest_slot();
    Requester& requester = *senders_[index].requester;
    requester.on_timer(now);
    requester_timers_.set(index, requester.next_timer());
    refresh(senders_[index]);
  } else if (responder_timers_.earliest() <= now) {
    const std::uint32_t index = responder_timers_.earliest_slot();
    responders_[index]->on_timer(now);
    responder_timers_.set(index, responders_[index]->next_timer());
  } else {
    transmit(now, quiet_until, departures);
  }
  plan_transmission(now);
}

void Nic::extend_pauses(Time skipped_from, Time skipped_until) {
  port_.extend_pauses(skipped_from, skipped_until);
  plan_transmission(skipped_until);
}

void Nic::block_port(bool blocked, Time now) {
  port_.set_blocked(blocked, now);
  plan_transmission(now);
}

void Nic::change_link(const LinkChange& change, Time now) {
  port_.change_link(change, now);
  for (const Sender& sender : senders_) {
    sender.requester->set_line_rate(port_.rate());
    refresh(sender);
  }
  plan_transmission(now);
}

Priority Nic::choose_priority(Time now) {
  const PriorityMask with_control = port_.backlogged();
  const PriorityMask candidates = with_control | used_priorities_;
  if ((candidates & (candidates - 1)) == 0) return static_cast<Priority>(std::countr_zero(candidates));
  PriorityMask waiting = with_control;
  for_each_priority(used_priorities_, [&](Priority priority) {
    if (send_queues_[priority].ready_at.earliest() <= now) waiting |= mask_of(priority);
  });
  return port_.scheduler().pick(port_.unpaused(waiting, now), waiting, [&](Priority each) {
    return wire_bytes(contains(with_control, each) ? port_.queue(each).head_size()
                                                   : first_sender(each).requester->next_frame_size());
  });
}

void Nic::transmit(Time now, Time quiet_until, Departures& departures) {
  const Priority priority = choose_priority(now);
  if (contains(port_.backlogged(), priority)) {
    QueuedFrame control = port_.dequeue(priority);
    return port_.transmit(std::move(control.frame), control.size, priority, now, departures);
  }
  const Sender sender = first_sender(priority);
  Requester& requester = *sender.requester;
  // With no rival for the port, it keeps its turn for as long as it would win the next one anyway.
  const bool is_alone = port_.backlogged() == 0 && used_priorities_ == mask_of(priority);
  const Time end =
      is_alone ? earlier(quiet_until, earlier(requester_timers_.earliest(), responder_timers_.earliest()))
               : now;
  const Time rival_ready = send_queues_[priority].ready_at.earliest_besides(sender.slot);
  do {
    Frame frame = requester.take_frame(now);
    const Bytes size = frame.size();
    port_.transmit(std::move(frame), size, priority, now, departures);
    if (requester.ready_at() >= rival_ready) break;
    now = later(requester.ready_at(), port_.open_at(priority));
    now = requester.send_plain_run({now, earlier(end, requester.next_timer())}, rival_ready, departures);
  } while (now < earlier(end, requester.next_timer()));
  refresh(sender);
}

void Nic::refresh(const Sender& sender) {
  const Requester& requester = *sender.requester;
  send_queues_[requester.priority()].ready_at.set(sender.slot, requester.ready_at());
  // Every ACK pushes the timeout back. Letting the old deadline fire for nothing is cheaper than moving it.
  requester_timers_.bring_forward(sender.index, requester.next_timer());
}

void Nic::plan_transmission(Time now) {
  Time earliest = port_.next_departure();
  for_each_priority(used_priorities_, [&](Priority priority) {
    earliest = earlier(earliest, later(send_queues_[priority].ready_at.earliest(), port_.open_at(priority)));
  });
  transmit_at_ = later(earliest, now);
}

}  // namespace sluice
