#include "engine/live/elastic_buffer.hpp"

#include "wire/format/pfc.hpp"

namespace sluice {

ElasticBuffer::~ElasticBuffer() {
  const auto free_all = [](Fifo<TimedFrame>& queue) {
    while (!queue.empty()) (void)queue.pop().claim();
  };
  free_all(waiting_);
  std::ranges::for_each(held_, free_all);
}

void ElasticBuffer::sort_by_priority() {
  held_count_ += waiting_.size();
  while (!waiting_.empty()) {
    const TimedFrame frame = waiting_.pop();
    held_[priority_of(stored_bytes(frame.mbuf()))].push(frame);
  }
}

PriorityMask ElasticBuffer::priorities_over(std::size_t frames) const {
  PriorityMask over = 0;
  for (Priority priority = 0; held_count_ > frames && priority < kPriorities; ++priority)
    over |= held_[priority].size() > frames ? mask_of(priority) : 0;
  return over;
}

std::int64_t ElasticBuffer::shed(PriorityMask priorities, std::size_t most) {
  const std::size_t before = held_count_;
  for_each_priority(priorities & priorities_over(most), [&](Priority priority) {
    for (; held_[priority].size() > most; --held_count_) (void)held_[priority].pop_back().claim();
  });
  return static_cast<std::int64_t>(before - held_count_);
}

std::int64_t ElasticBuffer::shed_longest(std::size_t most) {
  sort_by_priority();
  const std::size_t before = held_count_;
  for (; held_count_ > most; --held_count_)
    (void)std::ranges::max_element(held_, {}, &Fifo<TimedFrame>::size)->pop_back().claim();
  return static_cast<std::int64_t>(before - held_count_);
}

[[gnu::noinline]] std::size_t ElasticBuffer::retime(std::span<TimedFrame> frames, Window window) {
  return space_out(frames, window, [](TimedFrame& frame, Time at) { frame.set_time(at); });
}

ElasticBuffer::Candidate ElasticBuffer::earliest_candidate(Window window) const {
  Candidate best;
  const auto consider = [&](const TimedFrame& frame, Time earliest_start, std::optional<Priority> held) {
    const Time duration = serialisation(frame);
    const Time start = later(later(frame.at(), window.from) - duration, later(earliest_start, last_arrival_));
    if (std::pair(start, frame.at()) < std::pair(best.start, best.came_at))
      best = {start + duration, start, frame.at(), held};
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
  if (is_mac_control(frame)) return false;
  const Priority priority = priority_of(frame);
  if (!contains(closed_, priority) && held_[priority].empty()) return false;
  held_[priority].push(waiting_.pop());
  ++held_count_;
  return true;
}

}  // namespace sluice
