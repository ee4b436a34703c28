#include "wire/egress_port.hpp"

namespace sluice {

void EgressPort::set_blocked(bool blocked, Time now) {
  if (blocked == (free_at_ == kNever)) return;
  if (blocked) {
    free_when_unblocked_ = std::exchange(free_at_, kNever);
  } else {
    free_at_ = std::max(free_when_unblocked_, now);
  }
}

void EgressPort::change_link(const LinkChange& change, Time now) {
  rate_ = change.rate.value_or(rate_);
  loss_ = change.loss.value_or(loss_);
  up_ = change.up.value_or(up_);
  faulty_ = !up_ || loss_ > 0;
  if (!up_) {
    for (Priority priority = 0; priority < kPriorities; ++priority) set_pause(priority, now, now);
  }
  // The peer may have forgotten our pause, or be timing it at another rate.
  if (pausing_peer_ != 0) pfc_due_at_ = now;
}

bool EgressPort::loses_frame() {
  if (up_ && !loss_draws_.chance(loss_)) return false;
  ++counters_.lost_on_link;
  counters_.count_drop(up_ ? DropCause::kLinkLoss : DropCause::kLinkDown);
  return true;
}

void EgressPort::obey(const Frame& mac_control, Time now) {
  const std::optional<Pfc> pfc = parse_pfc(mac_control.stored());
  if (!pfc) return counters_.count_drop(DropCause::kMalformed);
  if (!up_) return;
  bool pauses = false;
  for_each_priority(pfc->enabled, [&](Priority priority) {
    pauses |= pfc->quanta[priority] != 0;
    if (pfc->quanta[priority] != 0) ++counters_.pauses_received_by_priority[priority];
    set_pause(priority, now + pause_duration(pfc->quanta[priority], physical_rate_.value_or(rate_)), now);
  });
  if (pauses) ++counters_.pauses_received;
}

void EgressPort::set_pause(Priority priority, Time until, Time now) {
  pause_totals_[priority] += until - std::max(paused_until_[priority], now);
  paused_until_[priority] = until;
  all_pauses_end_ = std::ranges::max(paused_until_);
  pause_spans_.cut_at(later(all_pauses_end_, now));
  pause_spans_.add(now, all_pauses_end_);
}

void EgressPort::extend_pauses(Time skipped_from, Time skipped_until) {
  for (Priority priority = 0; priority < kPriorities; ++priority) {
    const Time left = paused_until_[priority] - skipped_from;
    if (left > Time{}) set_pause(priority, skipped_until + left, skipped_from);
  }
}

Time EgressPort::time_paused(Time now) const {
  Time total{};
  for (Priority priority = 0; priority < kPriorities; ++priority) total += time_paused(now, priority);
  return total;
}

void EgressPort::pause_peer(Priority priority, Time now) {
  pausing_peer_ |= mask_of(priority);
  pfc_due_at_ = now;
}

void EgressPort::resume_peer(Priority priority, Time now) {
  pausing_peer_ &= ~mask_of(priority);
  resuming_peer_ |= mask_of(priority);
  pfc_due_at_ = now;
}

void EgressPort::transmit_pfc(FramePools& pools, const MacAddress& source, int quanta, Time now,
                              Departures& departures) {
  Pfc pfc{.enabled = pausing_peer_ | std::exchange(resuming_peer_, 0)};
  for_each_priority(pausing_peer_, [&](Priority priority) {
    pfc.quanta[priority] = static_cast<std::uint16_t>(quanta);
    ++counters_.pauses_sent_by_priority[priority];
  });
  ++counters_.pfc_frames_sent;
  if (now > peer_pause_ends_) ++counters_.pause_lapses;
  if (peer_pause_ends_ != kNever)
    counters_.longest_refresh_gap = later(counters_.longest_refresh_gap, now - last_pfc_at_);
  last_pfc_at_ = now;
  pfc_due_at_ = peer_pause_ends_ = kNever;
  if (pausing_peer_ != 0) {
    ++counters_.pauses_sent;
    const Time duration = pause_duration(quanta, physical_rate_.value_or(rate_));
    pfc_due_at_ = now + duration / 2;
    peer_pause_ends_ = now + duration;
  }
  serialise(build_pfc(pools, source, pfc), kSmallestFrame, now, departures);
}

}  // namespace sluice
