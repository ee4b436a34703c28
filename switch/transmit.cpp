// The last stage: a port that is free picks a queue, marks its first frame, and sends that.
#include "switch/switch.hpp"
#include "wire/format/mrc.hpp"
#include "wire/format/telemetry.hpp"

namespace sluice {

void Switch::serve_port(PortId egress, Time now) {
  if (ports_[egress].control_due_at() <= now) [[unlikely]] {
    ports_[egress].transmit_control(pools_, mac_, settings_.buffer.pause_quanta, now, *departures_);
    if (uses_credits_) tell_agents_of_pause(now);
  } else {
    send_next(egress, now);
  }
  reschedule(egress, now);
}

void Switch::send_next(PortId egress, Time now) {
  EgressPort& port = ports_[egress];
  const Priority priority = pick_queue(port, queues_[egress], now, /*runs_freely=*/false);
  QueuedFrame next = port.dequeue(priority);
  queues_[egress].gauge.remove(next.size, now);
  if (has_seen_telemetry_) add_telemetry(next.frame.stored(), egress, now);
  mark_if_congested(next.frame, {egress, priority}, queues_[egress].marking.on_dequeue, now);
  release(next, priority, now);
  port.transmit(std::move(next.frame), next.size, priority, now, *departures_);
}

Priority Switch::pick_queue(EgressPort& port, QueueState& state, Time now, bool runs_freely) {
  if (state.has_trimmed) [[unlikely]] {
    return pick_within_budget(port.id(), now);
  }
  return runs_freely ? port.pick_freely(now) : port.pick_queued(port.backlogged(), now);
}

[[gnu::noinline]] Priority Switch::pick_within_budget(PortId egress, Time now) {
  EgressPort& port = ports_[egress];
  QueueState& state = queues_[egress];
  state.has_trimmed = (port.backlogged() & trimmed_classes_) != 0 || !state.trim_budget.is_full();
  const bool has_rivals =
      (port.backlogged() & trimmed_classes_) != 0 && (port.backlogged() & ~trimmed_classes_) != 0;
  const Priority priority =
      has_rivals ? pick_beside_trimmed(egress, now) : port.pick_queued(port.backlogged(), now);
  if (!contains(trimmed_classes_, priority))
    state.trim_budget.credit_data(wire_bytes(port.queue(priority).head_size()), settings_.trim_share);
  return priority;
}

Priority Switch::pick_beside_trimmed(PortId egress, Time now) {
  EgressPort& port = ports_[egress];
  PriorityMask headers = 0;
  PriorityMask others = 0;
  for_each_priority(port.backlogged(), [&](Priority each) {
    if (port.open_at(each) > now) return;
    const std::span<const std::uint8_t> head = port.queue(each).head();
    const bool is_header =
        contains(trimmed_classes_, each) && mrc::is_trimmed(head.data(), parse_layout(head));
    (is_header ? headers : others) |= mask_of(each);
  });
  if (headers == 0 || others == 0) return port.pick_queued(port.backlogged(), now);
  TrimBudget& budget = queues_[egress].trim_budget;
  const Priority priority = port.pick_queued(port.backlogged() & ~(budget.is_spent() ? headers : 0), now);
  if (contains(headers, priority))
    budget.charge_header(wire_bytes(port.queue(priority).head_size()), settings_.trim_share);
  return priority;
}

void Switch::mark_if_congested(const Frame& frame, QueueId queue, Bytes floor, Time now) {
  if (const Bytes length = queued(queue); length > floor) mark_by_policy(frame.mbuf(), queue, length, now);
}

[[gnu::noinline]] void Switch::mark_by_policy(rte_mbuf* mbuf, QueueId queue, Bytes length, Time now) {
  if (hosted_.marking != nullptr ? !hosted_.marking->marks(queue, length, now)
                                 : !policies_.marking->marks(queue, length))
    return;
  const std::span<std::uint8_t> frame = stored_bytes(mbuf);
  if (mark_congestion(frame.data(), parse_layout(frame))) count_mark(queue);
}

[[gnu::noinline]] void Switch::add_telemetry(std::span<std::uint8_t> frame, PortId egress, Time now) {
  const Layout layout = parse_layout(frame);
  const EgressPort& port = ports_[egress];
  if (layout.telemetry != 0)
    telemetry::add_hop(&frame[layout.telemetry], port.rate(), now, port.counters().busy,
                       queues_[egress].gauge.depth());
}

}  // namespace sluice
