#include "testbed/fabric/intake.hpp"

namespace sluice {

Intake::~Intake() {
  for (const TimedFrame& frame : waiting_) (void)frame.claim();
  for (const Fifo<TimedFrame>& queue : held_) {
    for (const TimedFrame& frame : queue) (void)frame.claim();
  }
}

void Intake::note_pause(const Pfc& pfc, Time at, Rate rate) {
  const Time from = at + config_.delay;
  for_each_priority(pfc.enabled, [&](Priority priority) {
    changes_.push({from, from + pause_duration(pfc.quanta[priority], rate), priority});
  });
}

Intake::Candidate Intake::earliest_candidate(Window window) const {
  Candidate best;
  const auto consider = [&](const TimedFrame& frame, Time earliest_start, std::optional<Priority> held) {
    const Time duration = serialisation(frame);
    const Time start = later(later(frame.at(), window.from) - duration, later(earliest_start, last_arrival_));
    if (start < best.start) best = {start + duration, start, held};
  };
  for (Priority priority = kPriorities; priority-- > 0;) {
    if (!held_[priority].empty()) consider(held_[priority].front(), closed_until_[priority], priority);
  }
  if (!waiting_.empty()) consider(waiting_.front(), Time{}, std::nullopt);
  return best;
}

std::optional<TimedFrame> Intake::next_under_pause(Window window) {
  // No frame that arrives after this window can have started before this.
  const Time settled = window.until - config_.top_rate.time_for_frame(wire_bytes(config_.largest_frame));
  while (true) {
    const Candidate candidate = earliest_candidate(window);
    const bool is_due = candidate.at < window.until;
    if (!changes_.empty() &&
        changes_.front().from <= (is_due ? candidate.start : earlier(candidate.start, settled))) {
      const PauseChange change = changes_.pop();
      closed_until_[change.priority] = change.until;
      closed_ = change.until > change.from ? closed_ | mask_of(change.priority)
                                           : closed_ & ~mask_of(change.priority);
      continue;
    }
    if (!is_due) return std::nullopt;
    if (!candidate.held && hold_if_paused(candidate.start)) continue;
    last_arrival_ = candidate.at;
    if (!candidate.held) return waiting_.pop();
    --held_count_;
    return held_[*candidate.held].pop();
  }
}

bool Intake::hold_if_paused(Time start) {
  const std::span<const std::uint8_t> frame = stored_bytes(waiting_.front().mbuf());
  const Layout layout = parse_layout(frame);
  if (layout.network == Network::kMacControl || layout.network == Network::kRunt) return false;
  const Priority priority = config_.classifier.classify(frame.data(), layout);
  if (closed_until_[priority] <= start && held_[priority].empty()) return false;
  held_[priority].push(waiting_.pop());
  ++held_count_;
  return true;
}

}  // namespace sluice
