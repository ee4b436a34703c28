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
      buffer_.has_paused_group() || has_seen_telemetry_ || !is_usual(burst.front().view()))
    return false;
  const QueueState* queue = queues_.data();
  for (const EgressPort& port : ports_) {
    if (queue++->gauge.depth() > light_depth_ || !port.runs_freely(window.from)) return false;
  }
  return true;
}

/// Says how many frames it has handled. It stops where the load is no longer light, or a frame is unusual.
[[gnu::noinline, gnu::flatten]] std::size_t Switch::poll_lightly_loaded(std::span<const TimedFrame> burst,
                                                                        Window window) {
  for (std::size_t index = 0; index < burst.size(); ++index) {
    const TimedFrame& arrival = burst[index];
    prefetch_ahead(burst, index);
    Metadata meta{later(arrival.at(), window.from), kPlainLayout, 0, arrival.port()};
    if (!is_usual(arrival.view()) || (on_real_ports_ && is_lookup_miss(meta, arrival.view()))) [[unlikely]] {
      end_light_load(meta.now);
      return index;
    }
    Frame frame = arrival.claim();
    meta.priority = classifier_.classify(frame.data(), kPlainLayout);
    meta.egress = look_up(meta, frame);
    if (!admit_lightly(meta, std::move(frame))) return index + 1;
  }
  end_light_load(window.until);
  return burst.size();
}

/// False if that has ended the light load.
bool Switch::admit_lightly(const Metadata& meta, Frame frame) {
  if (meta.egress == kNoPort) [[unlikely]] {
    admit_in_order(meta, std::move(frame));
    return false;
  }
  EgressPort& port = ports_[meta.egress];
  QueueGauge& gauge = queues_[meta.egress].gauge;
  const Bytes size = frame.size();
  catch_up(port, gauge, meta.now);
  if (port.free_at() <= meta.now && port.backlogged() == 0) {
    port.transmit(std::move(frame), size, meta.priority, meta.now, *departures_);
    return true;
  }
  if (gauge.depth() + size > light_depth_) [[unlikely]] {
    admit_in_order(meta, std::move(frame));
    return false;
  }
  if (buffer_.would_peak(meta.ingress, meta.priority, size)) [[unlikely]] {
    catch_up_all(meta.now);  // some of its group's frames may have left by other ports
    buffer_.note_peak(meta.ingress, meta.priority, size);
  }
  buffer_.charge(meta.ingress, meta.priority, size);
  gauge.add(size, meta.now);
  port.enqueue(std::move(frame), meta.priority, meta.ingress);
  return true;
}

[[gnu::noinline]] void Switch::admit_in_order(Metadata meta, Frame frame) {
  end_light_load(meta.now);
  forward(meta, std::move(frame), true);
}

/// Sends all that would have started before `limit`.
void Switch::catch_up(EgressPort& port, QueueGauge& gauge, Time limit) {
  while (port.free_at() < limit && port.backlogged() != 0) {
    const Time now = port.free_at();
    const Priority priority = pick_queue(port, now);
    QueuedFrame next = port.dequeue(priority);
    gauge.add(-next.size, now);
    buffer_.charge(next.ingress, priority, -next.size);
    port.transmit(std::move(next.frame), next.size, priority, now, *departures_);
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
