#include "engine/live/elastic_buffer.hpp"

namespace sluice {

ElasticBuffer::~ElasticBuffer() {
  const auto free_all = [](Fifo<TimedFrame>& queue) {
    while (!queue.empty()) (void)queue.pop().claim();
  };
  free_all(waiting_);
  std::ranges::for_each(held_, free_all);
}

ElasticBuffer::Candidate ElasticBuffer::earliest_candidate(Window window) const {
  Candidate best;
  const auto consider = [&](const TimedFrame& frame, Time earliest_start, std::optional<Priority> held) {
    const Time duration = serialisation(frame);
    const Time start = later(later(frame.at(), window.from) - duration, later(earliest_start, last_arrival_));
    if (start < best.start) best = {start + duration, start, held};
  };
  for (Priority priority = kPriorities; priority-- > 0;) {
    if (held_[priority].empty() || contains(closed_, priority)) continue;
    consider(held_[priority].front(), opened_at_[priority], priority);
  }
  if (!waiting_.empty()) consider(waiting_.front(), Time{}, std::nullopt);
  return best;
}

std::optional<TimedFrame> ElasticBuffer::next_under_pause(Window window) {
  // No frame that arrives after this window can have started before this.
  const Time settled = window.until - config_.top_rate.time_for_frame(wire_bytes(config_.largest_frame));
  while (true) {
    const Candidate candidate = earliest_candidate(window);
    const bool is_due = candidate.at < window.until;
    if (!changes_.empty() &&
        changes_.front().from <= (is_due ? candidate.start : earlier(candidate.start, settled))) {
      const PauseChange change = changes_.pop();
      for_each_priority(closed_ & ~change.paused,
                        [&](Priority priority) { opened_at_[priority] = change.from; });
      closed_ = change.paused;

      continue;
    }
    if (!is_due) return std::nullopt;
    if (!candidate.held && hold_if_paused()) continue;
    last_arrival_ = candidate.at;
    if (!candidate.held) return waiting_.pop();
    --held_count_;
    return held_[*candidate.held].pop();
  }
}

bool ElasticBuffer::hold_if_paused() {
  const std::span<const std::uint8_t> frame = stored_bytes(waiting_.front().mbuf());
  const Layout layout = parse_layout(frame);
  if (layout.network == Network::kMacControl || layout.network == Network::kRunt) return false;
  const Priority priority = config_.classifier.classify(frame.data(), layout);
  if (!contains(closed_, priority) && held_[priority].empty()) return false;
  held_[priority].push(waiting_.pop());
  ++held_count_;
  return true;
}

}  // namespace sluice
