// A short cut for a switch whose queues are all short. Nothing can then be marked, paused or dropped, so no
// port affects another, and their departures need not be put in one order. Each port is served only when a
// frame comes for it, and at the window's end.
#include "switch/switch.hpp"

namespace sluice {

void Switch::review_light_load() {
  light_depth_ = -1;
  if (!takes_short_cuts_ || ports_.empty() || !settings_.balance->is_oblivious) return;
  light_depth_ = policies_.buffer->uncontested(buffer_.pool()) / std::ssize(ports_);
  for (const QueueState& queue : queues_)
    light_depth_ =
        std::min({light_depth_, queue.lossy_limit, queue.marking.on_enqueue, queue.marking.on_dequeue});
}

bool Switch::is_lightly_loaded(std::span<const TimedFrame> burst, Window window) const {
  // Visiting every port costs more than a few frames save.
  if (2 * burst.size() < ports_.size() || light_depth_ < 0 || events_due_ < window.until ||
      buffer_.has_paused_group() || has_seen_telemetry_ || burst.front().at() < window.from ||
      !is_usual(burst.front().view()))
    return false;
  const QueueState* queue = queues_.data();
  for (const EgressPort& port : ports_) {
    if (queue++->gauge.depth() > light_depth_ || !port.runs_freely(window.from)) return false;
  }
  return true;
}

/// Says how many frames it has handled. It stops where the load is no longer light, or a frame is unusual.
std::size_t Switch::poll_lightly_loaded(std::span<const TimedFrame> burst, Time until) {
  return on_real_ports_ ? pass_lightly<true>(burst, until) : pass_lightly<false>(burst, until);
}

template <bool kOnRealPorts>
std::size_t Switch::pass_lightly(std::span<const TimedFrame> burst, Time until) {
  owes_recount_ = true;
  const TimedFrame* const end = burst.data() + burst.size();
  const TimedFrame* const prefetch_end = gets_cold_frames_ ? last_to_prefetch(burst) : burst.data();
  for (const TimedFrame* next = burst.data(); next != end;) {
    if (next < prefetch_end) Frame::prefetch(next[kPrefetchDistance].mbuf());
    const TimedFrame arrival = *next++;
    const auto handled = [&] { return static_cast<std::size_t>(next - burst.data()); };
    const Time now = arrival.at();
    Frame frame = arrival.claim();
    Priority priority = 0;
    PortId egress = kNoPort;
    if (is_usual(frame)) [[likely]] {
      priority = classifier_.classify(frame.data(), kPlainLayout);
      egress = look_up({now, kPlainLayout, priority, arrival.port()}, frame);
    }
    if (egress == kNoPort) [[unlikely]] {
      (void)frame.release();
      end_light_load(now);
      return handled() - 1;
    }

    EgressPort& port = ports_[egress];
    QueueGauge& gauge = queues_[egress].gauge;
    const Bytes size = frame.size();
    catch_up(port, gauge, now);
    if (port.free_at() <= now && port.backlogged() == 0) {
      port.transmit_plainly(std::move(frame), size, priority, now, *departures_);
      if (kOnRealPorts) next = pass_those_alike(next - 1, end, port, priority);
    } else if (gauge.depth() + size <= light_depth_) [[likely]] {
      buffer_.charge(arrival.port(), priority, size, [&] { catch_up_all(now); });
      gauge.add(size, now);
      port.enqueue({std::move(frame), size, arrival.port()}, priority);
      if (kOnRealPorts) count_queued(arrival.port(), {egress, priority}, size);
    } else {
      admit_in_order(now, priority, arrival.port(), egress, std::move(frame));
      return handled();
    }
  }
  end_light_load(until);
  return burst.size();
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

[[gnu::noinline]] void Switch::admit_in_order(Time now, Priority priority, PortId ingress, PortId egress,
                                              Frame frame) {
  end_light_load(now);
  settle_buffer();
  if (on_real_ports_) count_received({ingress, priority}, 1, frame.size());
  admit({now, kPlainLayout, priority, ingress, egress}, std::move(frame));
}

/// Sends all that would have started before `limit`.
void Switch::catch_up(EgressPort& port, QueueGauge& gauge, Time limit) {
  while (port.free_at() < limit && port.backlogged() != 0) {
    const Time now = port.free_at();
    const Priority priority = pick_queue(port, now);
    QueuedFrame next = port.dequeue(priority);
    gauge.remove(next.size, now);
    buffer_.discharge(next.ingress, priority, next.size);
    port.transmit_plainly(std::move(next.frame), next.size, priority, now, *departures_);
  }
}

[[gnu::noinline, gnu::flatten]] void Switch::catch_up_all(Time limit) {
  QueueState* queue = queues_.data();
  for (EgressPort& port : ports_) catch_up(port, queue++->gauge, limit);
}

[[gnu::noinline]] void Switch::end_light_load(Time limit) {
  catch_up_all(limit);
  port_timers_.set_all([ports = ports_.data()](std::uint32_t port) {
    return ports[port].backlogged() != 0 ? ports[port].free_at() : kNever;
  });
}

}  // namespace sluice
