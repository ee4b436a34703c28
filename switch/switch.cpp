#include "switch/switch.hpp"

#include "wire/fabric_tag.hpp"
#include "wire/format/mrc.hpp"
#include "wire/format/segments.hpp"
#include "wire/format/telemetry.hpp"
#include "wire/icrc.hpp"

namespace sluice {

namespace {

PriorityMask trimmed_classes_of(const Classifier& classifier) {
  if (classifier.trust != Trust::kDscp) return 0;  // they then stay in the queue of their data
  return mask_of(classifier.priority_of_dscp[mrc::kTrimmedDscp]) |
         mask_of(classifier.priority_of_dscp[mrc::kTrimmedAtLastHopDscp]);
}

}  // namespace

Switch::Switch(SwitchConfig config, FramePools& pools)
    : port_timers_(static_cast<std::uint32_t>(config.ports.size())),
      largest_frame_(config.largest_frame),
      classifier_(config.settings.classifier()),
      forwarder_(config.hosts, config.edge, config.routes, config.settings.balance,
                 config.settings.flowlet_gap, config.draws.fork("balance")),
      addresses_(config.bridges ? std::make_unique<AddressTable>() : nullptr),
      buffer_(std::move(config.buffer)),
      settings_(config.settings),
      trimmed_classes_(settings_.does_trim() ? trimmed_classes_of(classifier_) : 0),
      uses_credits_(settings_.buffer.uses_credits() && settings_.buffer.lossless_mask() != 0),
      is_one_of_many_(config.is_one_of_many),
      usual_priority_(config.usual_priority),
      faces_host_(std::move(config.faces_host)),
      ecn_draws_(config.draws.fork("ecn")),
      mac_(config.mac),
      pools_(pools),
      port_events_(std::move(config.port_events)),
      reroutes_(std::move(config.reroutes)),
      faults_(std::move(config.faults)),
      partitions_(std::move(config.partitions)),
      scales_(std::move(config.scales)),
      round_trips_(std::move(config.round_trips)) {
  scales_.resize(config.ports.size());
  round_trips_.resize(config.ports.size());
  ports_.reserve(config.ports.size());
  for (const EgressPort::Config& port : config.ports) {
    ports_.emplace_back(port, config.settings.scheduler, largest_frame_);
    queues_.emplace_back();
    if (config.keeps_history) queues_.back().gauge.keep_history();
    set_thresholds(port.id);
  }
  faces_host_.resize(ports_.size());
  if (settings_.watchdog.action != WatchdogSettings::Action::kOff)
    watchdog_ =
        std::make_unique<Watchdog>(settings_.watchdog, settings_.buffer.lossless_mask(), ports_.size());
  review_plainness();
  plan_events();
}

void Switch::review_plainness() {
  const bool is_plain = !addresses_ && faults_.empty() && !uses_credits_ && partitions_.empty() &&
                        !(watchdog_ && watchdog_->drops_any());
  largest_plain_frame_ = is_plain ? largest_frame_ : 0;
}

// Flattened, since the calls would cost as much as the work in them.
[[gnu::flatten]] Time Switch::poll(std::span<const TimedFrame> burst, Window window, Departures& departures) {
  departures_ = &departures;
  if (is_one_of_many_) prefetch_ports(burst.size());
  const auto run_timers_before = [&](Time limit) {
    for (Time due; (due = later(next_due(), window.from)) < limit;) on_due(due);
  };
  // A core drops prefetches that come too many at once, so each frame is asked for again shortly before its
  // turn.
  constexpr std::size_t kLookAhead = 8;
  for (std::size_t index = 0; index < burst.size(); ++index) {
    const TimedFrame& arrival = burst[index];
    if (index + kLookAhead < burst.size()) Frame::prefetch(burst[index + kLookAhead].mbuf());
    const Time now = later(arrival.at(), window.from);
    run_timers_before(now);
    on_arrival(now, arrival.port(), arrival.claim());
  }
  run_timers_before(window.until);
  return next_due();
}

void Switch::prefetch_ports(std::size_t arrivals) const {
  if (4 * arrivals < ports_.size()) return;
  forwarder_.prefetch();
  for (std::size_t port = 0; port < ports_.size(); ++port) {
    ports_[port].prefetch(usual_priority_);
    prefetch_lines(&queues_[port], 2);
  }
  port_timers_.prefetch();
  for (std::size_t port = 0; port < ports_.size(); ++port) {
    ports_[port].queue(usual_priority_).prefetch();
    queues_[port].gauge.prefetch_sample();
  }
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
  if (!has_plain_layout(frame.stored()) || frame.size() > largest_plain_frame_) [[unlikely]] {
    return on_any_arrival(now, ingress, std::move(frame));
  }
  // The same steps for the usual frame, in which every offset is a constant.
  const PortId egress = choose_port(host_with_mac(frame.data()), frame.data(), kPlainLayout, now);
  if (egress == kNoPort) [[unlikely]] {
    return ports_[ingress].counters().count_drop(DropCause::kNoRoute);
  }
  offer(now, ingress, egress, std::move(frame), kPlainLayout);
}

[[gnu::noinline, gnu::flatten]] void Switch::on_any_arrival(Time now, PortId ingress, Frame frame) {
  const Layout layout = parse_layout(frame.stored());
  if (layout.network == Network::kMacControl) [[unlikely]] {
    ports_[ingress].obey(frame, now);
    wake_watchdog(now);
    return reschedule(ingress, now);
  }
  if (layout.network == Network::kRunt || frame.size() > largest_frame_) [[unlikely]] {
    return ports_[ingress].counters().count_drop(DropCause::kMalformed);
  }
  if (!uses_credits_) return route(now, ingress, std::move(frame), layout);
  const Bytes size = frame.size();
  const Priority lane = classifier_.classify(frame.data(), layout);
  route(now, ingress, std::move(frame), layout);
  ports_[ingress].change_credits([&](Credits& credits) { credits.count_arrival(lane, size, now); });
  reschedule(ingress, now);
}

[[gnu::noinline, gnu::flatten]] void Switch::route(Time now, PortId ingress, Frame frame, Layout layout) {
  // The far end of a real cable does not know that its link was taken down.
  if (addresses_ && !ports_[ingress].is_up()) [[unlikely]] {
    return ports_[ingress].counters().count_drop(DropCause::kLinkDown);
  }
  if (layout.outer != 0) return follow_source_route(now, ingress, std::move(frame), layout);
  const HostId destination = host_with_mac(frame.data());
  if (addresses_ &&
      !(forwarder_.is_host(destination) && forwarder_.is_host(host_with_mac(frame.data() + 6)))) {
    return bridge(now, ingress, std::move(frame), layout);
  }
  const PortId egress = choose_port(destination, frame.data(), layout, now);
  forward(now, ingress, egress, std::move(frame), layout);
}

PortId Switch::choose_port(HostId destination, const std::uint8_t* frame, Layout layout, Time now) {
  const auto load_at = [this, now, priority = classifier_.classify(frame, layout)](PortId each) {
    // Coarse, as in hardware. By exact waits, a steady flow would keep to the port that its last frame is
    // just leaving, and such flows would collide on the way down.
    constexpr Bytes kGrade = 32 * kKiB;
    const EgressPort& port = ports_[each];
    const Time closed_for = later(port.open_at(priority) - now, {});
    return closed_for / port.rate().time_for(kGrade) + queues_[each].gauge.depth() / kGrade;
  };
  return forwarder_.choose_port(destination, frame, layout, now, load_at);
}

void Switch::follow_source_route(Time now, PortId ingress, Frame frame, Layout layout) {
  const PortId egress = segments::advance(frame.data() + layout.outer).value_or(kNoPort);
  forward(now, ingress, egress < ports_.size() ? egress : kNoPort, std::move(frame), layout);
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
        destination == tag.origin ? kNoPort : choose_port(destination, frame.data(), layout, now);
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
  if ((watchdog_ || !partitions_.empty()) && !is_let_through(ingress, egress, frame, layout)) return;
  if (!faults_.empty() && !survives_faults(now, ingress, egress, frame, layout)) [[unlikely]] {
    return;
  }
  offer(now, ingress, egress, std::move(frame), layout);
}

[[gnu::noinline]] bool Switch::is_let_through(PortId ingress, PortId egress, const Frame& frame,
                                              Layout layout) {
  const Priority priority = classifier_.classify(frame.data(), layout);
  const bool has_key = layout.bth != 0 && !partitions_.empty();
  const auto key = static_cast<PartitionKey>(has_key ? load_be16(frame.data() + layout.bth + 2) : 0);
  const auto passes = [&](PortId port, bool (PartitionTable::*allows)(PartitionKey) const) {
    const bool is_stranger = has_key && partitions_[port] != nullptr && !(partitions_[port]->*allows)(key);
    if (!is_stranger && !(watchdog_ && watchdog_->drops(port, priority))) return true;
    ports_[port].counters().count_drop(is_stranger ? DropCause::kPartition : DropCause::kWatchdog);
    return false;
  };
  return passes(ingress, &PartitionTable::may_send) && passes(egress, &PartitionTable::may_receive);
}

[[gnu::noinline]] bool Switch::survives_faults(Time now, PortId ingress, PortId egress, Frame& frame,
                                               Layout layout) {
  Time delay{};
  const bool survives = faults_.apply(frame, layout, ingress, egress, [&](const FaultRule& rule) {
    PortCounters& counters = ports_[rule.port].counters();
    switch (rule.action) {
      case FaultRule::Action::kDrop:
        return counters.count_drop(DropCause::kScripted);
      case FaultRule::Action::kDelay:
        delay += rule.delay;
        return;
      case FaultRule::Action::kMark:
        if (mark_congestion(frame.data(), layout)) ++counters.ecn_marks;
        return;
      case FaultRule::Action::kCorrupt:
        if (!frame.is_whole()) frame = pools_.copy_of(whole_bytes(frame));
        ++frame.stored().back();  // in the ICRC, so that the frame still finds its way
    }
  });
  if (!survives || delay == Time{}) return survives;
  delayed_.insert({now + delay, std::move(frame), ingress, egress});
  plan_events();
  return false;
}

void Switch::offer(Time now, PortId ingress, PortId egress, Frame frame, Layout layout) {
  const Bytes size = frame.size();
  const Priority priority = classifier_.classify(frame.data(), layout);
  EgressPort& port = ports_[egress];
  has_seen_telemetry_ |= layout.telemetry != 0;
  if (port.is_idle(priority, now)) {
    if (layout.telemetry != 0) add_telemetry(frame.stored(), egress, now);
    port.transmit(std::move(frame), size, priority, now, *departures_);
    if (uses_credits_) [[unlikely]] {
      reschedule(egress, now);  // it may have run out, and have to ask for more
    }
    return;
  }
  if (buffer_.is_lossless(priority)) {
    if (!admit_lossless(ingress, priority, size, now)) return;
  } else if (const Bytes queued = port.queue(priority).bytes();
             (queued + size > queues_[egress].lossy_limit &&
              !is_spared_limit(frame, layout, egress, priority)) ||
             !buffer_.admit_lossy(queued, size)) {
    return trim_or_drop(now, ingress, egress, std::move(frame), layout);
  }
  if (settings_.ecn.at == MarkAt::kEnqueue) mark_if_congested(frame, egress, priority);

  const bool had_backlog = contains(port.backlogged(), priority);
  port.enqueue(std::move(frame), priority, ingress);
  queues_[egress].gauge.add(size, now);
  if (!had_backlog) reschedule(egress, now);
}

[[gnu::noinline]] bool Switch::is_spared_limit(const Frame& frame, Layout layout, PortId egress,
                                               Priority priority) const {
  if (!settings_.does_trim() || layout.bth == 0) return false;
  const Opcode opcode{frame.data()[layout.bth]};
  if (!is_mrc(opcode)) return !settings_.queue_limit && !contains(scales_[egress].with_mrc, priority);
  // What is no more than a header cannot be trimmed, and its loss could cost a timeout.
  return is_control(opcode) || opcode == Opcode::kMrcProbe || mrc::is_trimmed(frame.data(), layout);
}

[[gnu::noinline]] void Switch::trim_or_drop(Time now, PortId ingress, PortId egress, Frame frame,
                                            Layout layout) {
  PortCounters& counters = ports_[egress].counters();
  const std::optional<Bytes> kept =
      settings_.does_trim() ? mrc::trim(frame, layout, faces_host_[egress]) : std::nullopt;
  if (!kept) return counters.count_drop(DropCause::kQueueLimit);
  frame.truncate(*kept);
  ++counters.trims;
  offer(now, ingress, egress, std::move(frame), layout);
}

[[gnu::noinline]] void Switch::add_telemetry(std::span<std::uint8_t> frame, PortId egress, Time now) {
  const Layout layout = parse_layout(frame);
  const EgressPort& port = ports_[egress];
  if (layout.telemetry != 0)
    telemetry::add_hop(frame.data() + layout.telemetry, port.rate(), now, port.counters().busy,
                       queues_[egress].gauge.depth());
}

bool Switch::admit_lossless(PortId ingress, Priority priority, Bytes size, Time now) {
  if (uses_credits_) [[unlikely]] {
    return admit_on_credit(ingress, priority, size);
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

[[gnu::noinline]] bool Switch::admit_on_credit(PortId ingress, Priority lane, Bytes size) {
  bool fits = false;
  ports_[ingress].change_credits([&](Credits& credits) { fits = credits.hold(lane, size); });
  if (!fits) ports_[ingress].counters().count_drop(DropCause::kNoCredit);
  return fits;
}

void Switch::release(const QueuedFrame& left, Priority priority, Time now) {
  if (!buffer_.is_lossless(priority)) return buffer_.release_lossy(left.size);
  if (uses_credits_) [[unlikely]] {
    ports_[left.ingress].change_credits([&](Credits& credits) { credits.release(priority, left.size, now); });
  } else if (buffer_.release_lossless(left.ingress, priority, left.size)) {
    ports_[left.ingress].resume_peer(priority, now);
  } else {
    return;
  }
  reschedule(left.ingress, now);
}

void Switch::on_due(Time now) {
  if (events_due_ <= now) [[unlikely]] {
    return run_due_events(now);
  }
  const auto egress = static_cast<PortId>(port_timers_.earliest_slot());
  if (ports_[egress].control_due_at() <= now) [[unlikely]] {
    ports_[egress].transmit_control(pools_, mac_, settings_.buffer.pause_quanta, now, *departures_);
    if (uses_credits_) wake_watchdog(now);
  } else {
    send_next(egress, now);
  }
  reschedule(egress, now);
}

void Switch::send_next(PortId egress, Time now) {
  EgressPort& port = ports_[egress];
  const bool has_rivals =
      (port.backlogged() & trimmed_classes_) != 0 && (port.backlogged() & ~trimmed_classes_) != 0;
  const Priority priority =
      has_rivals ? pick_beside_trimmed(egress, now) : port.pick_queued(port.backlogged(), now);
  if (trimmed_classes_ != 0 && !contains(trimmed_classes_, priority))
    queues_[egress].trim_budget.credit_data(wire_bytes(port.queue(priority).head_size()),
                                            settings_.trim_share);
  QueuedFrame next = port.dequeue(priority);
  queues_[egress].gauge.add(-next.size, now);
  if (has_seen_telemetry_) add_telemetry(next.frame.stored(), egress, now);
  if (settings_.ecn.at == MarkAt::kDequeue) mark_if_congested(next.frame, egress, priority);
  release(next, priority, now);
  port.transmit(std::move(next.frame), next.size, priority, now, *departures_);
}

[[gnu::noinline]] Priority Switch::pick_beside_trimmed(PortId egress, Time now) {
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

[[gnu::noinline]] bool Switch::marks_by_own_profile(PortId egress, Priority priority) {
  const EgressPort& port = ports_[egress];
  return settings_.ecn.profile_for(port.rate(), scales_[egress], priority)
      .marks(port.queue(priority).bytes(), ecn_draws_);
}

void Switch::mark_if_congested(const Frame& frame, PortId egress, Priority priority) {
  EgressPort& port = ports_[egress];
  const bool marks = contains(queues_[egress].marks_otherwise, priority)
                         ? marks_by_own_profile(egress, priority)
                         : queues_[egress].ecn.marks(port.queue(priority).bytes(), ecn_draws_);
  if (marks && mark_congestion(frame.data(), parse_layout(frame.stored()))) {
    ++port.counters().ecn_marks;
  }
}

void Switch::wake_watchdog(Time now) {
  if (!watchdog_) return;
  watchdog_->wake(now);
  plan_events();
}

void Switch::on_storm(PortId port, Priority priority, bool in_storm, Time now) {
  EgressPort& stuck = ports_[port];
  if (settings_.watchdog.action == WatchdogSettings::Action::kForward)
    stuck.ignore_pauses(priority, in_storm, now);
  while (watchdog_->drops(port, priority) && !stuck.queue(priority).empty()) {
    const QueuedFrame dropped = stuck.dequeue(priority);
    queues_[port].gauge.add(-dropped.size, now);
    stuck.counters().count_drop(DropCause::kWatchdog);
    release(dropped, priority, now);
  }
  review_plainness();
  reschedule(port, now);
}

[[gnu::noinline]] void Switch::run_due_events(Time now) {
  if (watchdog_ && watchdog_->next_due() <= now) {
    watchdog_->poll(ports_, now, [&](PortId port, Priority priority, bool in_storm) {
      on_storm(port, priority, in_storm, now);
    });
  }
  while (port_events_.next_due() <= now) change_link(port_events_.take(), now);
  while (reroutes_.next_due() <= now) forwarder_.reroute(reroutes_.take().routes);
  while (delayed_.next_due() <= now) {
    DelayedFrame late = delayed_.take();
    const Layout layout = parse_layout(late.frame.stored());
    offer(now, late.ingress, late.egress, std::move(late.frame), layout);
  }
  plan_events();
}

void Switch::change_link(const PortEvent& event, Time now) {
  ports_[event.port].change_link(event.change, now);
  if (event.change.rate && !settings_.buffer.headroom && !settings_.buffer.uses_credits()) {
    const Rate rate = *event.change.rate;
    const Bytes needed = headroom_needed({rate, round_trips_[event.port]}, largest_frame_);
    // An automatic buffer is as large as its ports need.
    if (const Bytes more = buffer_.widen_headroom(event.port, needed); settings_.buffer.given_size)
      buffer_.shrink_pool(more);
    // A pause can wait behind a frame that began at the old rate. Hardware would retrain the link first, and
    // so needs no room for this.
    buffer_.widen_headroom(event.port,
                           needed + rate.bytes_in(later(ports_[event.port].last_frame_ends_at() - now, {})));
  }
  set_thresholds(event.port);
  reschedule(event.port, now);
}

void Switch::plan_events() {
  events_due_ = std::min({port_events_.next_due(), reroutes_.next_due(), delayed_.next_due(),
                          watchdog_ ? watchdog_->next_due() : kNever});
}

void Switch::schedule(const PortEvent& event) {
  port_events_.insert(event);
  plan_events();
}

void Switch::schedule(Reroute reroute) {
  reroutes_.insert(std::move(reroute));
  plan_events();
}

void Switch::call_off_events(Time from) {
  port_events_.call_off_from(from);
  reroutes_.call_off_from(from);
  plan_events();
}

void Switch::reconfigure(const SwitchSettings& settings, const BufferPlan& plan) {
  settings_ = settings;
  buffer_.retune(plan);
  for (std::size_t port = 0; port < ports_.size(); ++port) {
    ports_[port].set_scheduler(settings.scheduler, largest_frame_);
    set_thresholds(static_cast<PortId>(port));
  }
}

void Switch::set_thresholds(PortId port) {
  const PortScale& scale = scales_[port];
  QueueState& queue = queues_[port];
  queue.ecn = settings_.ecn.profile_for(ports_[port].rate(), scale, usual_priority_);
  queue.lossy_limit = settings_.queue_limit_for(ports_[port].rate(), scale);
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    if (scale.marking[priority] != scale.marking[usual_priority_]) queue.marks_otherwise |= mask_of(priority);
  }
}

void Switch::reschedule(PortId port, Time now) {
  port_timers_.set(port, later(ports_[port].next_departure(), now));
}

}  // namespace sluice
