#include "testbed/fabric/intake.hpp"

namespace sluice {

void Intake::note_pause(const Pfc& pfc, Time at, Rate rate) {
  const Time from = at + config_.delay;
  for_each_priority(pfc.enabled, [&](Priority priority) {
    changes_.push({from, from + pause_duration(pfc.quanta[priority], rate), priority});
  });
}

Intake::Candidate Intake::earliest_candidate(Window window) const {
  Candidate best;
  const auto consider = [&](Bytes size, Time earliest, std::optional<Priority> held) {
    const Time at = arrival_of(size, earliest, window);
    if (at - serialisation(size) < best.start) best = {at, at - serialisation(size), held};
  };
  for (Priority priority = kPriorities; priority-- > 0;) {
    if (held_[priority].empty()) continue;
    const Bytes size = held_[priority].front().frame.size();
    consider(size, closed_until_[priority] + serialisation(size), priority);
  }
  if (!waiting_.empty()) consider(waiting_.front().frame.size(), waiting_.front().stamp, std::nullopt);
  return best;
}

std::optional<Intake::Release> Intake::next_under_pause(Window window) {
  // No frame that arrives after this window can have started before this.
  const Time settled = window.until - serialisation(config_.largest_frame);
  while (true) {
    const Candidate candidate = earliest_candidate(window);
    const bool is_due = candidate.at < window.until;
    if (!changes_.empty() &&
        changes_.front().from <= (is_due ? candidate.start : std::min(candidate.start, settled))) {
      const PauseChange change = changes_.pop();
      closed_until_[change.priority] = change.until;
      closed_ = change.until > change.from ? closed_ | mask_of(change.priority)
                                           : closed_ & ~mask_of(change.priority);
      continue;
    }
    if (!is_due) return std::nullopt;
    if (candidate.held) {
      --held_count_;
      return release(held_[*candidate.held], candidate.at);
    }
    if (!hold_if_paused(candidate.start)) return release(waiting_, candidate.at);
  }
}

bool Intake::hold_if_paused(Time start) {
  const Frame& frame = waiting_.front().frame;
  const Layout layout = parse_layout(frame.stored());
  if (layout.network == Network::kMacControl || layout.network == Network::kRunt) return false;
  const Priority priority = config_.classifier.classify(frame.data(), layout);
  if (closed_until_[priority] <= start && held_[priority].empty()) return false;
  held_[priority].push(waiting_.pop());
  ++held_count_;
  return true;
}

}  // namespace sluice
