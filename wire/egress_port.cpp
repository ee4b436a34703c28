#include "wire/egress_port.hpp"

#include "wire/pfc_frame.hpp"

namespace sluice {

EgressPort::EgressPort(const Config& config, const SchedulerSettings& scheduler, Bytes largest_frame)
    : rate_(config.rate),
      id_(config.id),
      scheduler_(scheduler, wire_bytes(largest_frame)),
      credits_(config.credits.lanes != 0 ? std::make_unique<Credits>(config.credits, largest_frame)
                                         : nullptr),
      loss_(config.loss),
      loss_draws_(config.loss_draws),
      retry_after_(config.retry_after),
      layer_(config.layer) {
  set_scheduler(scheduler, largest_frame);
}

void EgressPort::set_scheduler(const SchedulerSettings& settings, Bytes largest_frame) {
  scheduler_ = Scheduler(settings, wire_bytes(largest_frame));
  const bool shapes = !settings.min_rates.empty() || !settings.max_rates.empty();
  shaper_ = shapes ? std::make_unique<Shaper>(settings, rate_, scheduler_.round()) : nullptr;
  strict_ = shapes ? 0 : scheduler_.strict();
  review_plainness();
}

void EgressPort::set_blocked(bool blocked, Time now) {
  if (blocked == (free_at_ == kNever)) return;
  if (!blocks_) blocks_ = std::make_unique<Blocks>();
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    blocks_->while_not_paused[priority] = time_only_blocked(priority, now);
    blocks_->paused_before_last[priority] = pauses_.time_paused(now, priority);
  }
  if (blocked) {
    free_when_unblocked_ = std::exchange(free_at_, kNever);
  } else {
    free_at_ = std::max(free_when_unblocked_, now);
  }
}

Time EgressPort::time_only_blocked(Priority priority, Time now) const {
  const Time ended = blocks_->while_not_paused[priority];
  if (free_at_ != kNever) return ended;
  const Time paused = pauses_.time_paused(now, priority) - blocks_->paused_before_last[priority];
  return ended + later(now - free_when_unblocked_ - paused, {});
}

void EgressPort::change_link(const LinkChange& change, Time now) {
  rate_ = change.rate.value_or(rate_);
  loss_ = change.loss.value_or(loss_);
  up_ = change.up.value_or(up_);
  review_plainness();
  if (shaper_) shaper_->set_port_rate(rate_);
  if (credits_ && change.rate) credits_->follow_rate(rate_);
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    if (credits_) follow_credits(priority, now);
    if (!up_ || (change.up && is_held(priority, now))) set_peers_pause(priority, now, now);
  }
  // The peer may have forgotten our pause, or be timing it at another rate.
  if (pausing_peer() != 0) set_pausing_peer(pausing_peer(), now);
}

void EgressPort::retime(Bytes size, Bytes on_wire) {
  const Time saved = rate_.time_for_frame(wire_bytes(size)) - rate_.time_for_frame(on_wire);
  free_at_ -= saved;
  counters_.busy -= saved;
}

[[gnu::noinline]] bool EgressPort::charge_and_survive(Priority priority, Bytes size, Time now) {
  if (layer_ != LinkLayer::kEthernet) retime(size, wire_bytes(size, layer_));
  if (shaper_) {
    shaper_->charge(priority, wire_bytes(size, layer_), now);
    set_gate(priority);
  }
  if (credits_ && up_) {
    change_credits([&](Credits& credits) { credits.spend(priority, size, now); });
    follow_credits(priority, now);
  }
  return !loses_frame(size);
}

/// Under link-level retry, the far end discards all that follows a damaged frame until that comes again. So
/// it is as if the port stood still for a round trip, and no replay buffer is needed.
bool EgressPort::loses_frame(Bytes size) {
  constexpr int kMostReplays = 7;
  for (int replays = 0; up_; ++replays) {
    if (loss_ == 0 || !loss_draws_.chance(loss_)) return has_given_up_ = false;
    has_given_up_ |= replays == kMostReplays;
    if (!retry_after_ || has_given_up_) break;
    ++counters_.link_replays;
    counters_.busy += *retry_after_;
    occupy(size, free_at_ + *retry_after_);
  }
  ++counters_.lost_on_link;
  counters_.count_drop(up_ ? DropCause::kLinkLoss : DropCause::kLinkDown);
  return true;
}

void EgressPort::obey(const Frame& mac_control, Time now) {
  if (const std::optional<Pfc> pfc = parse_pfc(mac_control.stored())) return obey(*pfc, now);
  const std::optional<CreditReport> report = parse_credit_report(mac_control.stored());
  if (!report || !credits_) return counters_.count_drop(DropCause::kMalformed);
  change_credits([&](Credits& credits) { credits.obey(*report, now); });
  follow_credits(report->lane, now);
}

void EgressPort::obey(const Pfc& pfc, Time now) {
  if (!up_) return;
  const PriorityMask ignored = ignored_ | (credits_ ? credits_->limited_lanes() : 0);
  bool pauses = false;
  for_each_priority(pfc.enabled, [&](Priority priority) {
    pauses |= pfc.quanta[priority] != 0;
    if (pfc.quanta[priority] != 0) ++counters_.pauses_received_by_priority[priority];
    if (contains(ignored, priority)) return;
    set_peers_pause(priority,
                    pfc.quanta[priority] != 0 ? now + lag_ + time_of_quanta(pfc.quanta[priority]) : now, now);
  });
  if (pauses) ++counters_.pauses_received;
}

void EgressPort::follow_credits(Priority lane, Time now) {
  const bool is_starved = up_ && credits_->is_starved(lane);
  if (is_starved == (pauses_.until[lane] == kNever)) return;
  // Credit that comes back while the port is still sending has cost no time.
  const Time from = later(now, last_frame_ends_at());
  if (is_starved) return set_pause(lane, kNever, from);
  const Time end = later(now, pauses_.since[lane]);
  set_pause(lane, end, end);
}

void EgressPort::hold_until(Priority priority, Time until, Time now) {
  if (!holds_) holds_ = std::make_unique<Holds>(Holds{{}, pauses_.until});
  holds_->until[priority] = until;
  set_peers_pause(priority, later(holds_->peers_until[priority], now), now);
}

void EgressPort::set_peers_pause(Priority priority, Time until, Time now) {
  if (holds_) {
    holds_->peers_until[priority] = until;
    if (up_ && !contains(ignored_, priority)) until = later(until, holds_->until[priority]);
  }
  set_pause(priority, until, now);
}

void EgressPort::ignore_pauses(Priority priority, bool ignored, Time now) {
  ignored_ = ignored ? ignored_ | mask_of(priority) : ignored_ & ~mask_of(priority);
  if (ignored || is_held(priority, now)) set_peers_pause(priority, now, now);
}

void EgressPort::set_pause(Priority priority, Time until, Time now) {
  if (pauses_.until[priority] <= now) pauses_.since[priority] = now;
  pauses_.totals[priority] += until - std::max(pauses_.until[priority], now);
  pauses_.until[priority] = until;
  set_gate(priority);
  const Time all_end = std::ranges::max(pauses_.until);
  pause_spans_.cut_at(later(all_end, now));
  pause_spans_.add(now, all_end);
}

void EgressPort::set_gate(Priority priority) {
  closed_until_[priority] = later(pauses_.until[priority], shaper_ ? shaper_->allowed_at(priority) : Time{});
  all_open_at_ = std::ranges::max(closed_until_);
}

PriorityMask EgressPort::paused_since(Time since, Time now) const {
  PriorityMask paused = 0;
  for (Priority priority = 0; all_open_at_ > now && priority < kPriorities; ++priority) {
    if (pauses_.is_paused_since(priority, since, now)) paused |= mask_of(priority);
  }
  return paused;
}

void EgressPort::extend_pauses(Time skipped_from, Time skipped_until) {
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    const Time left = pauses_.until[priority] - skipped_from;
    if (left <= Time{}) {
      time_skipped_[priority] += later(skipped_until - later(skipped_from, free_at_), {});
      continue;
    }
    if (pauses_.until[priority] != kNever) set_pause(priority, skipped_until + left, skipped_from);
    // Nor could the peer have lifted it, so it is no sign of a storm or a deadlock.
    pauses_.since[priority] =
        earlier(pauses_.since[priority] + (skipped_until - skipped_from), skipped_until);
  }
}

void EgressPort::set_pausing_peer(PriorityMask paused, Time now) {
  pause_sender_.set_paused(paused);
  if (sends_pauses_) set_pause_due(now);
}

void EgressPort::set_pause_due(Time at) {
  pause_due_at_ = at;
  control_due_at_ = credits_ ? earlier(at, credits_->report_due_at()) : at;
}

void EgressPort::transmit_control(FramePools& pools, const MacAddress& source, int quanta, Time now,
                                  Departures& departures) {
  Frame frame;
  if (credits_ && pause_due_at_ > now) {
    change_credits(
        [&](Credits& credits) { frame = build_credit_report(pools, source, credits.take_report(now)); });
    ++counters_.credit_frames_sent;
  } else {
    frame = build_pfc(pools, source, pause_sender_.next(quanta));
    const Time duration = time_of_quanta(quanta);
    pause_sender_.count_sent(counters_, now, duration);
    set_pause_due(pausing_peer() != 0 ? now + duration / 2 : kNever);
  }
  occupy(kSmallestFrame, now);
  if (layer_ != LinkLayer::kEthernet) retime(kSmallestFrame, kFlowControlPacket);
  if (!loses_frame(kSmallestFrame)) departures.emplace_back(free_at_, std::move(frame), id_);
}

}  // namespace sluice
