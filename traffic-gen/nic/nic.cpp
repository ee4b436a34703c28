// A NIC's queue pairs, timers and events. receive.cpp and transmit.cpp have the way of a frame.
#include "traffic-gen/nic/nic.hpp"

#include "core/error.hpp"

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

[[gnu::noinline]] void Nic::prefetch_queue_pairs(std::span<const TimedFrame> burst) const {
  std::uint32_t last = QueuePair{}.number;
  for (const TimedFrame& arrival : burst) {
    const FrameView frame = arrival.view();
    if (!has_plain_layout(frame.stored)) continue;
    const std::uint32_t number = bth_of(frame.data(), kPlainLayout).destination_qp();
    const auto known = std::exchange(last, number) != number ? queue_pairs_.find(number) : queue_pairs_.end();
    if (known == queue_pairs_.end()) continue;
    if (known->second.role == Role::kResponder) {
      prefetch_lines(responders_[known->second.index].get(), kResponderLines);
    } else {
      prefetch_lines(senders_[known->second.index].requester, kRequesterLines);
    }
  }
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

}  // namespace sluice
