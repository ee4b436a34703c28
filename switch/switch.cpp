#include "switch/switch.hpp"

#include "wire/fabric_tag.hpp"
#include "wire/icrc.hpp"

namespace sluice {

Switch::Switch(SwitchConfig config, FramePools& pools)
    : port_timers_(static_cast<std::uint32_t>(config.ports.size())),
      largest_frame_(config.largest_frame),
      classifier_(config.settings.classifier()),
      forwarder_(config.hosts, config.edge, config.routes, config.settings.balance,
                 config.draws.fork("balance")),
      addresses_(config.bridges ? std::make_unique<AddressTable>() : nullptr),
      buffer_(std::move(config.buffer)),
      ecn_(config.settings.ecn),
      ecn_draws_(config.draws.fork("ecn")),
      pause_quanta_(config.settings.buffer.quanta),
      mac_(config.mac),
      pools_(pools),
      port_events_(std::move(config.port_events)),
      reroutes_(std::move(config.reroutes)),
      faults_(std::move(config.faults)) {
  ports_.reserve(config.ports.size());
  for (const EgressPort::Config& port : config.ports) {
    ports_.emplace_back(port, config.settings.scheduler, largest_frame_);
    queues_.push_back({ecn_.profile_for(port.rate), {}});
  }
  plan_timetables();
}

// Flattened, since the calls would cost as much as the work in them.
[[gnu::flatten]] Time Switch::poll(std::span<const TimedFrame> burst, Window window, Departures& departures) {
  departures_ = &departures;
  const auto run_timers_before = [&](Time limit) {
    for (Time due; (due = later(next_due(), window.from)) < limit;) on_due(due);
  };
  for (const TimedFrame& arrival : burst) {
    const Time now = later(arrival.at(), window.from);
    run_timers_before(now);
    on_arrival(now, arrival.port(), arrival.claim());
  }
  run_timers_before(window.until);
  return next_due();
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
  if (layout.network == Network::kMacControl) [[unlikely]] {
    ports_[ingress].obey(frame, now);
    return reschedule(ingress, now);
  }
  if (layout.network == Network::kRunt || frame.size() > largest_frame_) [[unlikely]] {
    return ports_[ingress].counters().count_drop(DropCause::kMalformed);
  }
  // The far end of a real cable does not know that its link was taken down.
  if (addresses_ && !ports_[ingress].is_up()) [[unlikely]] {
    return ports_[ingress].counters().count_drop(DropCause::kLinkDown);
  }
  const HostId destination = host_with_mac(frame.data());
  if (addresses_ &&
      !(forwarder_.is_host(destination) && forwarder_.is_host(host_with_mac(frame.data() + 6)))) {
    return bridge(now, ingress, std::move(frame), layout);
  }
  const PortId egress = forwarder_.choose_port(destination, frame.data(), layout);
  forward(now, ingress, egress, std::move(frame), layout);
}

/// For a frame with someone else's address at either end.
[[gnu::noinline]] void Switch::bridge(Time now, PortId ingress, Frame frame, Layout layout) {
  const std::uint8_t* const to = frame.data();
  const std::uint8_t* const from = frame.data() + 6;

  if (is_group_address(from)) return ports_[ingress].counters().count_drop(DropCause::kMalformed);
  const FabricTag tag = FabricTag::of(frame.mbuf());
  addresses_->learn(from, tag.origin, now);
  if (is_link_local(to)) return;  // it was meant for this switch, which has nothing to say

  const HostId destination =
      forwarder_.is_host(host_with_mac(to)) ? host_with_mac(to) : addresses_->find(to, now);
  if (destination != kNoHost && !tag.is_flooded) {
    const PortId egress =
        destination == tag.origin ? kNoPort : forwarder_.choose_port(destination, to, layout);
    return forward(now, ingress, egress, std::move(frame), layout);
  }
  // A flood that starts here, in mid-fabric, must also go back the way that the frame came.
  for (const PortId egress : forwarder_.flood_ports()) {
    if ((tag.is_flooded && egress == ingress) || forwarder_.leads_straight_to(egress, tag.origin)) continue;
    Frame copy = pools_.copy_of(frame.stored());
    FabricTag{tag.origin, true}.put_on(copy.mbuf());
    forward(now, ingress, egress, std::move(copy), layout);
  }
}

void Switch::forward(Time now, PortId ingress, PortId egress, Frame frame, Layout layout) {
  if (egress == kNoPort) [[unlikely]] {
    return ports_[ingress].counters().count_drop(DropCause::kNoRoute);
  }
  if (!faults_.empty() && !survives_faults(now, ingress, egress, frame, layout)) [[unlikely]] {
    return;
  }
  offer(now, ingress, egress, std::move(frame), layout);
}

[[gnu::noinline]] bool Switch::survives_faults(Time now, PortId ingress, PortId egress, Frame& frame,
                                               Layout layout) {
  const FaultRule* const rule = faults_.match(frame.data(), layout, ingress, egress);
  if (rule == nullptr) return true;
  PortCounters& counters = ports_[rule->port].counters();
  switch (rule->action) {
    case FaultRule::Action::kDrop:
      counters.count_drop(DropCause::kScripted);
      return false;
    case FaultRule::Action::kDelay:
      delayed_.insert({now + rule->delay, std::move(frame), ingress, egress});
      plan_timetables();
      return false;
    case FaultRule::Action::kMark:
      if (mark_congestion(frame.data(), layout)) ++counters.ecn_marks;
      break;
    case FaultRule::Action::kCorrupt:
      if (!frame.is_whole()) frame = pools_.copy_of(whole_bytes(frame));
      frame.stored().back() ^= 1U;  // in the ICRC, so that the frame still finds its way
  }
  return true;
}

void Switch::offer(Time now, PortId ingress, PortId egress, Frame frame, Layout layout) {
  const Bytes size = frame.size();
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
    const PortEvent event = port_events_.take();
    ports_[event.port].change_link(event.change, now);
    queues_[event.port].ecn = ecn_.profile_for(ports_[event.port].rate());
    reschedule(event.port, now);
  }
  while (reroutes_.next_due() <= now) forwarder_.reroute(reroutes_.take().routes);
  while (delayed_.next_due() <= now) {
    DelayedFrame late = delayed_.take();
    const Layout layout = parse_layout(late.frame.stored());
    offer(now, late.ingress, late.egress, std::move(late.frame), layout);
  }
  plan_timetables();
}

void Switch::plan_timetables() {
  timetables_due_ = std::min({port_events_.next_due(), reroutes_.next_due(), delayed_.next_due()});
}

void Switch::schedule(const PortEvent& event) {
  port_events_.insert(event);
  plan_timetables();
}

void Switch::schedule(Reroute reroute) {
  reroutes_.insert(std::move(reroute));
  plan_timetables();
}

void Switch::reconfigure(const SwitchSettings& settings, const BufferPlan& plan) {
  ecn_ = settings.ecn;
  pause_quanta_ = settings.buffer.quanta;
  buffer_.retune(plan);
  for (std::size_t port = 0; port < ports_.size(); ++port) {
    ports_[port].scheduler() = Scheduler(settings.scheduler, wire_bytes(largest_frame_));
    queues_[port].ecn = ecn_.profile_for(ports_[port].rate());
  }
}

void Switch::reschedule(PortId port, Time now) {
  port_timers_.set(port, later(ports_[port].next_departure(), now));
}

}  // namespace sluice
