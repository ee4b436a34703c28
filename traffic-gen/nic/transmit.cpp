// A port is free: the NIC picks a priority and a queue pair, and sends its frames.
#include "traffic-gen/nic/nic.hpp"
#include "traffic-gen/streams/host_streams.hpp"

namespace sluice {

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
