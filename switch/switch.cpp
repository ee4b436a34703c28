#include "switch/switch.hpp"

namespace sluice {

Switch::Switch(SwitchConfig config, FramePools& pools)
    : port_timers_(static_cast<std::uint32_t>(config.ports.size())),
      largest_frame_(config.largest_frame),
      classifier_(config.settings.classifier()),
      forwarder_(config.hosts, config.edge, config.routes, config.settings.balance,
                 config.draws.fork("balance")),
      buffer_(std::move(config.buffer)),
      ecn_(config.settings.ecn),
      ecn_draws_(config.draws.fork("ecn")),
      pause_quanta_(config.settings.buffer.quanta),
      mac_(config.mac),
      pools_(pools),
      port_events_(std::move(config.port_events)),
      reroutes_(std::move(config.reroutes)) {
  ports_.reserve(config.ports.size());
  for (const EgressPort::Config& port : config.ports) {
    ports_.emplace_back(port, config.settings.scheduler, largest_frame_);
    queues_.push_back({ecn_.profile_for(port.rate), {}});
  }
  timetables_due_ = earlier(port_events_.next_due(), reroutes_.next_due());
}

// Flattened, since the calls would cost as much as the work in them.
[[gnu::flatten]] Time Switch::poll(std::span<const TimedFrame> burst, Window window, Departures& departures) {
  departures_ = &departures;
  return run_in_time_order(*this, burst, window);
}

void Switch::block_port(PortId port, bool blocked, Time now) {
  ports_[port].set_blocked(blocked, now);
  reschedule(port, now);
}

void Switch::skip(Window skipped) {
  for (std::size_t port = 0; port < ports_.size(); ++port) {
    ports_[port].extend_pauses(skipped.from, skipped.until);
    reschedule(static_cast<PortId>(port), skipped.until);
  }
}

void Switch::on_arrival(Time now, PortId ingress, Frame frame) {
  const Layout layout = parse_layout(frame.stored());
  const Bytes size = frame.size();
  if (layout.network == Network::kMacControl) [[unlikely]] {
    ports_[ingress].obey(frame, now);
    return reschedule(ingress, now);
  }
  if (layout.network == Network::kRunt || size > largest_frame_) [[unlikely]] {
    return ports_[ingress].counters().count_drop(DropCause::kMalformed);
  }
  const PortId egress = forwarder_.choose_port(frame.data(), layout);
  if (egress == kNoPort) [[unlikely]] {
    return ports_[ingress].counters().count_drop(DropCause::kNoRoute);
  }
  const Priority priority = classifier_.classify(frame.data(), layout);
  EgressPort& port = ports_[egress];
  if (port.is_idle(priority, now)) return port.transmit(std::move(frame), size, priority, now, *departures_);

  if (!admit(ingress, egress, priority, size, now)) return;
  if (ecn_.at == MarkAt::kEnqueue) mark_if_congested(frame, egress, priority);

  const bool had_backlog = contains(port.backlogged(), priority);
  port.enqueue(std::move(frame), priority, ingress);
  queues_[egress].gauge.add(size, now);
  if (!had_backlog) reschedule(egress, now);
}

bool Switch::admit(PortId ingress, PortId egress, Priority priority, Bytes size, Time now) {
  if (!buffer_.is_lossless(priority)) {
    if (buffer_.admit_lossy(ports_[egress].queue(priority).bytes(), size)) return true;
    ports_[egress].counters().count_drop(DropCause::kQueueLimit);
    return false;
  }
  const SharedBuffer::Admission admission = buffer_.admit_lossless(ingress, priority, size);
  if (admission == SharedBuffer::Admission::kAdmit) [[likely]] {
    return true;
  }
  const bool dropped = admission == SharedBuffer::Admission::kDrop;
  if (dropped) ports_[ingress].counters().count_drop(DropCause::kHeadroomOverflow);
  if (!dropped || buffer_.pause_after_drop(ingress, priority)) {
    ports_[ingress].pause_peer(priority, now);
    reschedule(ingress, now);
  }
  return !dropped;
}

void Switch::on_due(Time now) {
  if (timetables_due_ <= now) [[unlikely]] {
    return follow_timetables(now);
  }
  const auto egress = static_cast<PortId>(port_timers_.earliest_slot());
  if (ports_[egress].pfc_is_due(now)) [[unlikely]] {
    ports_[egress].transmit_pfc(pools_, mac_, pause_quanta_, now, *departures_);
  } else {
    send_next(egress, now);
  }
  reschedule(egress, now);
}

void Switch::send_next(PortId egress, Time now) {
  EgressPort& port = ports_[egress];
  const Priority priority =
      port.scheduler().pick(port.unpaused(port.backlogged(), now), port.backlogged(),
                            [&port](Priority each) { return wire_bytes(port.queue(each).head_size()); });
  QueuedFrame next = port.dequeue(priority);
  queues_[egress].gauge.add(-next.size, now);
  if (ecn_.at == MarkAt::kDequeue) mark_if_congested(next.frame, egress, priority);

  if (!buffer_.is_lossless(priority)) {
    buffer_.release_lossy(next.size);
  } else if (buffer_.release_lossless(next.ingress, priority, next.size)) {
    ports_[next.ingress].resume_peer(priority, now);
    reschedule(next.ingress, now);
  }
  port.transmit(std::move(next.frame), next.size, priority, now, *departures_);
}

void Switch::mark_if_congested(const Frame& frame, PortId egress, Priority priority) {
  EgressPort& port = ports_[egress];
  if (queues_[egress].ecn.marks(port.queue(priority).bytes(), ecn_draws_) &&
      mark_congestion(frame.data(), parse_layout(frame.stored()))) {
    ++port.counters().ecn_marks;
  }
}

[[gnu::noinline]] void Switch::follow_timetables(Time now) {
  while (port_events_.next_due() <= now) {
    const PortEvent& event = port_events_.take();
    ports_[event.port].change_link(event.change, now);
    queues_[event.port].ecn = ecn_.profile_for(ports_[event.port].rate());
    reschedule(event.port, now);
  }
  while (reroutes_.next_due() <= now) forwarder_.reroute(reroutes_.take().routes);
  timetables_due_ = earlier(port_events_.next_due(), reroutes_.next_due());
}

void Switch::reschedule(PortId port, Time now) {
  port_timers_.set(port, later(ports_[port].next_departure(), now));
}

}  // namespace sluice
