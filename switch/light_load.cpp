// A short cut for a switch whose pool is far from full. Nothing is then paused, so no port affects another,
// and their departures need not be put in one order. Each port is served only when a frame comes for it, and
// at the window's end.
#include "switch/switch.hpp"

namespace sluice {

bool Switch::begin_light_load(std::size_t arrivals, Time from) {
  // Visiting every port costs more than a few frames save.
  if (2 * arrivals < ports_.size() || buffer_.has_paused_group() || has_seen_telemetry_) return false;
  Bytes room = light_pool_;
  const QueueState* queue = queues_.data();
  for (const EgressPort& port : ports_) {
    if (!port.runs_freely(from)) return false;
    room -= queue++->gauge.depth();
  }
  light_room_ = room;
  owes_recount_ |= room >= 0;
  return room >= 0;
}

/// Says how many frames it has handled. It stops where the load is no longer light.
[[gnu::noinline, gnu::flatten]] std::size_t Switch::pass_lightly(std::span<const TimedFrame> batch,
                                                                 const RoutedFrame* routes) {
  for (const TimedFrame& arrival : batch) {
    if (pass_frame(arrival, *routes++) == Passage::kNotLight) [[unlikely]] {
      return static_cast<std::size_t>(&arrival - batch.data());
    }
  }
  return batch.size();
}

/// Likewise on real ports, where it also stops at a frame that is unusual or has no route.
[[gnu::noinline, gnu::flatten]] std::size_t Switch::pass_devices_lightly(std::span<const TimedFrame> burst,
                                                                         Time until) {
  const TimedFrame* const end = burst.data() + burst.size();
  const TimedFrame* const prefetch_end = gets_cold_frames_ ? last_to_prefetch(burst) : burst.data();
  for (const TimedFrame* next = burst.data(); next != end;) {
    if (next < prefetch_end) Frame::prefetch(next[kPrefetchDistance].mbuf());
    const TimedFrame arrival = *next++;
    const auto handled = [&] { return static_cast<std::size_t>(next - burst.data()); };
    RoutedFrame route{};
    if (!find_route<Lookup::kOnRealPorts>(arrival, route)) [[unlikely]] {
      end_light_load(arrival.at());
      return handled() - 1;
    }
    if (const Passage passage = pass_frame(arrival, route); passage == Passage::kSent) {
      next = pass_those_alike(next - 1, end, ports_[route.egress], route.of_dscp.priority);
    } else if (passage == Passage::kQueued) [[likely]] {
      count_queued(arrival.port(), {route.egress, route.of_dscp.priority}, route.size);
    } else {
      admit_in_order(arrival, route);
      return handled();
    }
  }
  end_light_load(until);
  return burst.size();
}

/// It leaves the frame alone if that might be paused for, trimmed or dropped.
Switch::Passage Switch::pass_frame(const TimedFrame& arrival, const RoutedFrame& route) {
  const Time now = arrival.at();
  EgressPort& port = ports_[route.egress];
  QueueState& state = queues_[route.egress];
  catch_up(port, state, now);
  const Priority priority = route.of_dscp.priority;
  const Bytes size = route.size;
  if (port.is_free(now)) {
    port.transmit_plainly(arrival.claim(), size, priority, now, *departures_);
    return Passage::kSent;
  }
  const Bytes ahead = port.queue(priority).bytes();
  if ((light_room_ -= size) < 0 && !finds_room(size, now)) [[unlikely]] {
    return Passage::kNotLight;
  }
  if (ahead > state.short_queue) [[unlikely]] {
    if (ahead + size > state.lossy_limit && !buffer_.is_lossless(priority)) return Passage::kNotLight;
    if (ahead > state.marking.on_enqueue)
      mark_by_policy(arrival.mbuf(), {route.egress, priority}, ahead, now);
  }
  buffer_.charge(arrival.port(), priority, size, [&] { catch_up_all(now); });
  state.has_trimmed |= route.of_dscp.may_be_trimmed;
  state.gauge.add(size, now);
  port.enqueue({arrival.claim(), size, arrival.port()}, priority);
  return Passage::kQueued;
}

/// Departures give no room back as they go, so this counts it anew.
[[gnu::noinline]] bool Switch::finds_room(Bytes size, Time now) {
  catch_up_all(now);
  light_room_ = light_pool_ - size;
  for (const QueueState& queue : queues_) light_room_ -= queue.gauge.depth();
  // With less, it would soon have to count again.
  return light_room_ >= light_pool_ / 4;
}

/// A device's burst is mostly one flow's. The frames that follow `first` and look the same go its way, for as
/// long as they find the port idle. Returns the first that does not. It counts `first` as received too.
[[gnu::noinline, gnu::flatten]] const TimedFrame* Switch::pass_those_alike(const TimedFrame* first,
                                                                           const TimedFrame* end,
                                                                           EgressPort& port,
                                                                           Priority priority) {
  const FrameView model = first->view();
  const Bytes size = model.size;
  count_received({first->port(), priority}, 1, size);
  if (!faces_host_[port.id()]) return first + 1;
  const auto is_alike = [&, tag = Frame::tag_bits(*first->mbuf())](const TimedFrame& frame) {
    return frame.view().size == size && Frame::tag_bits(*frame.mbuf()) == tag &&
           is_switched_alike(model.data(), frame.view().data());
  };
  const Time serialisation = port.rate().time_for_frame(wire_bytes(size));
  Time free_at = port.free_at();
  const TimedFrame* next = first + 1;
  // The first loop writes nothing, so the model stays in registers.
  for (; next != end && next->at() >= free_at && is_alike(*next); ++next)
    free_at = next->at() + serialisation;
  if (next == first + 1) return next;
  // Frames with one origin come by one port, unless they have crossed the fabric.
  if (faces_host_[first->port()]) {
    count_received({first->port(), priority}, next - first - 1, size);
  } else {
    for (const TimedFrame& frame : std::span(first + 1, next))
      count_received({frame.port(), priority}, 1, size);
  }
  const auto added = departures_->insert(departures_->end(), first + 1, next);
  const PortId egress = port.id();
#pragma GCC unroll 4
  for (TimedFrame& frame : std::span(added, departures_->end()))
    frame = frame.moved_to(frame.at() + serialisation, egress);
  port.count_run(next - first - 1, size, priority, free_at);
  return next;
}

[[gnu::noinline, gnu::flatten]] void Switch::count_queued(PortId ingress, QueueId queue, Bytes size) {
  count_received({ingress, queue.priority}, 1, size);
  raise_watermark(queue);
}

[[gnu::noinline]] void Switch::admit_in_order(TimedFrame arrival, RoutedFrame route) {
  end_light_load(arrival.at());
  settle_buffer();
  count_received({arrival.port(), route.of_dscp.priority}, 1, route.size);
  admit_routed(arrival, route);
}

/// Sends all that would have started before `limit`.
void Switch::catch_up(EgressPort& port, QueueState& state, Time limit) {
  while (port.has_frame_due(limit)) {
    const Time now = port.free_at();
    const Priority priority = pick_queue(port, state, now, /*runs_freely=*/true);
    QueuedFrame next = port.dequeue(priority);
    state.gauge.remove(next.size, now);
    buffer_.discharge(next.ingress, priority, next.size);
    if (const Bytes behind = port.queue(priority).bytes(); behind > state.marking.on_dequeue) [[unlikely]] {
      put_off_mark(now, {port.id(), priority}, behind, next.frame.mbuf());
    }
    port.transmit_plainly(std::move(next.frame), next.size, priority, now, *departures_);
  }
}

[[gnu::noinline, gnu::flatten]] void Switch::catch_up_all(Time limit) {
  QueueState* queue = queues_.data();
  for (EgressPort& port : ports_) catch_up(port, *queue++, limit);
}

/// All ports draw from one random stream, so their marks must be decided in the order of time.
[[gnu::noinline]] void Switch::put_off_mark(Time now, QueueId queue, Bytes behind, rte_mbuf* mbuf) {
  Frame::prefetch(mbuf);
  unmarked_.emplace_back() = {now, queue, behind, mbuf};
}

[[gnu::noinline]] void Switch::mark_in_order() {
  std::ranges::sort(unmarked_, {},
                    [](const Unmarked& each) { return std::pair(each.left_at.count(), each.queue.port); });
  for (const Unmarked& each : unmarked_) mark_by_policy(each.mbuf, each.queue, each.behind, each.left_at);
  unmarked_.clear();
}

[[gnu::noinline]] void Switch::end_light_load(Time limit) {
  catch_up_all(limit);
  if (!unmarked_.empty()) mark_in_order();
  port_timers_.set_all([ports = ports_.data()](std::uint32_t port) { return ports[port].next_start(); });
}

}  // namespace sluice
