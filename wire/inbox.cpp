#include "wire/inbox.hpp"

#include <algorithm>
#include <bit>

namespace sluice {
namespace {

/// A total order, since two frames cannot end at the same instant on one port.
constexpr auto kArrivesFirst = [](const TimedFrame& left, const TimedFrame& right) {
  return left.at() < right.at() || (left.at() == right.at() && left.port() < right.port());
};
constexpr auto kArrivesLater = [](const TimedFrame& left, const TimedFrame& right) {
  return left.at() > right.at();
};

/// Copies `frames` to `scratch.sorted`, roughly in order, and says how many are due; the rest come behind
/// them. Arrivals spread evenly over a window, so this bucket sort leaves little to compare.
std::size_t spread_over_buckets(std::span<const TimedFrame> frames, Window window, Inbox::Scratch& scratch) {
  const auto length = static_cast<std::uint64_t>((window.until - window.from).count());
  const int shift =
      std::max(static_cast<int>(std::bit_width(length)) - static_cast<int>(std::bit_width(frames.size())), 0);
  // Bucket 0 is for those that are not due, and then the buckets run backwards from the window's end.
  const std::int64_t past_first = window.until.count() - 1 + (std::int64_t{1} << shift);
  const auto bucket_of = [=](const TimedFrame& frame) {
    return static_cast<std::size_t>(past_first -
                                    earlier(later(frame.at(), window.from), window.until).count()) >>
           shift;
  };

  std::vector<std::uint32_t>& starts = scratch.bucket_starts;
  starts.assign(((length - 1) >> shift) + 2, 0);
  if (scratch.sorted.size() < frames.size()) {
    scratch.sorted.resize(2 * frames.size());
    scratch.buckets.resize(2 * frames.size());
  }
  std::uint32_t** const buckets = scratch.buckets.data();
#pragma GCC unroll 4
  for (std::size_t index = 0; index < frames.size(); ++index)
    ++*(buckets[index] = &starts[bucket_of(frames[index])]);
  std::uint32_t total = 0;
#pragma GCC unroll 4
  for (std::size_t bucket = starts.size(); bucket > 0; --bucket)
    total += std::exchange(starts[bucket - 1], total);
  const std::size_t due = starts[0];
  TimedFrame* const sorted = scratch.sorted.data();
#pragma GCC unroll 4
  for (std::size_t index = 0; index < frames.size(); ++index) sorted[(*buckets[index])++] = frames[index];
  return due;
}

void finish_sorting(std::span<TimedFrame> frames) {
  // Senders in lockstep can crowd one bucket, where insertion would take quadratic time.
  std::size_t moves_left = 8 * frames.size();
  for (std::size_t next = 1; next < frames.size(); ++next) {
    if (!kArrivesFirst(frames[next], frames[next - 1])) continue;
    const TimedFrame frame = frames[next];
    std::size_t place = next;
    for (; place > 0 && kArrivesFirst(frame, frames[place - 1]); --place) frames[place] = frames[place - 1];
    frames[place] = frame;
    if (next - place >= moves_left) return std::sort(frames.begin(), frames.end(), kArrivesFirst);
    moves_left -= next - place;
  }
}

}  // namespace

Inbox::~Inbox() {
  free_frames(std::span(soon_).subspan(taken_));
  free_frames(distant_);
}

Inbox::Burst Inbox::take_in_order(Time until) {
  // Moving the rest to the front only when it is the smaller part keeps a long cable cheap.
  constexpr std::size_t kWorthMoving = 16;
  if (taken_ >= kWorthMoving && 2 * taken_ >= soon_.size()) {
    soon_.erase(soon_.begin(), soon_.begin() + static_cast<std::ptrdiff_t>(std::exchange(taken_, 0)));
  }
  const std::size_t first = taken_;
  std::size_t end = first;
  while (end < soon_.size() && soon_[end].at() < until) ++end;
  taken_ = end;
  return {std::span(soon_).subspan(first, end - first), end < soon_.size() ? soon_[end].at() : kNever};
}

Inbox::Burst Inbox::take(Window window, Scratch& scratch) {
  while (!distant_.empty() && distant_.front().at() < window.until) {
    std::pop_heap(distant_.begin(), distant_.end(), kArrivesLater);
    soon_.push_back(distant_.back());
    distant_.pop_back();
  }
  const bool is_one_run = std::exchange(sorted_, 0) == soon_.size();
  if (distant_.empty() && !soon_.empty() && soon_.back().at() < window.until &&
      (is_one_run || std::ranges::is_sorted(soon_, kArrivesFirst))) {
    return take_all(scratch);
  }
  const std::size_t due_count = spread_over_buckets(soon_, window, scratch);
  const std::span<TimedFrame> all(scratch.sorted.data(), soon_.size());
  const std::span<TimedFrame> due = all.first(due_count);
  for (const TimedFrame& frame :
       due.first(scratch.frames_are_cold ? std::min(due_count, kPrefetchDistance) : 0))
    Frame::prefetch(frame.mbuf());
  soon_.assign(all.begin() + static_cast<std::ptrdiff_t>(due_count), all.end());
  finish_sorting(due);

  constexpr std::size_t kFewFrames = 32;
  if (soon_.size() > kFewFrames + 4 * due.size())
    put_off_distant(window.until + 4 * (window.until - window.from));
  Time next_arrival = distant_.empty() ? kNever : distant_.front().at();
  for (const TimedFrame& frame : soon_) next_arrival = earlier(next_arrival, frame.at());
  return {due, next_arrival};
}

void Inbox::put_off_distant(Time horizon) {
  std::erase_if(soon_, [&](const TimedFrame& frame) {
    if (frame.at() < horizon) return false;
    distant_.push_back(frame);
    std::push_heap(distant_.begin(), distant_.end(), kArrivesLater);
    return true;
  });
}

}  // namespace sluice
