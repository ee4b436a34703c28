#include "testbed/fabric/inbox.hpp"

#include <algorithm>
#include <bit>

namespace sluice {
namespace {

using Entry = Inbox::Entry;

/// A total order, since two frames cannot end at the same instant on one port.
constexpr auto kEarlier = [](const Entry& left, const Entry& right) {
  return left.at < right.at || (left.at == right.at && left.port < right.port);
};
constexpr auto kLater = [](const Entry& left, const Entry& right) { return left.at > right.at; };

template <class Item>
void grow_to(std::vector<Item>& items, std::size_t size) {
  if (items.size() < size) items.resize(2 * size);
}

/// Arrivals spread evenly over a window, so a bucket sort leaves little to compare.
std::span<Entry> sort_arrivals(std::span<Entry> due, Window window, Inbox::Scratch& scratch) {
  if (std::is_sorted(due.begin(), due.end(), kEarlier)) return due;
  const auto last_offset = static_cast<std::uint64_t>((window.until - window.from).count() - 1);
  const int shift = std::max(
      static_cast<int>(std::bit_width(last_offset)) - static_cast<int>(std::bit_width(due.size())) - 1, 0);
  const auto bucket_of = [&](const Entry& entry) {
    return static_cast<std::size_t>(std::max(entry.at - window.from, Time{}).count() >> shift);
  };

  std::vector<std::uint32_t>& starts = scratch.bucket_starts;
  starts.assign((last_offset >> shift) + 1, 0);
  for (const Entry& entry : due) ++starts[bucket_of(entry)];
  std::uint32_t total = 0;
  for (std::uint32_t& start : starts) total += std::exchange(start, total);
  grow_to(scratch.sorted, due.size());
  const std::span<Entry> sorted(scratch.sorted.data(), due.size());
  for (const Entry& entry : due) sorted[starts[bucket_of(entry)]++] = entry;

  // Senders in lockstep can crowd one bucket, where insertion would take quadratic time.
  std::size_t moves_left = 8 * sorted.size();
  for (std::size_t next = 1; next < sorted.size(); ++next) {
    if (!kEarlier(sorted[next], sorted[next - 1])) continue;
    const Entry entry = sorted[next];
    std::size_t place = next;
    for (; place > 0 && kEarlier(entry, sorted[place - 1]); --place) sorted[place] = sorted[place - 1];
    sorted[place] = entry;
    if (next - place >= moves_left) {
      std::sort(sorted.begin(), sorted.end(), kEarlier);
      break;
    }
    moves_left -= next - place;
  }
  return sorted;
}

}  // namespace

Inbox::~Inbox() {
  for (const auto* entries : {&soon_, &distant_}) {
    for (const Entry& entry : *entries) const Frame freed(entry.mbuf);
  }
}

Inbox::Burst Inbox::take(Window window, Scratch& scratch) {
  while (!distant_.empty() && distant_.front().at < window.until) {
    std::pop_heap(distant_.begin(), distant_.end(), kLater);
    soon_.push_back(distant_.back());
    distant_.pop_back();
  }

  grow_to(scratch.due, soon_.size());
  Entry* due_end = scratch.due.data();
  Entry* kept_end = soon_.data();
  for (const Entry entry : soon_) {
    // Writing to both sides and advancing one avoids a branch that cannot be predicted.
    const bool is_due = entry.at < window.until;
    *due_end = *kept_end = entry;
    due_end += is_due ? 1 : 0;
    kept_end += is_due ? 0 : 1;
  }
  const std::span<Entry> due(scratch.due.data(), due_end);
  soon_.erase(soon_.begin() + (kept_end - soon_.data()), soon_.end());

  constexpr std::size_t kFewFrames = 32;
  if (soon_.size() > kFewFrames + 4 * due.size())
    put_off_distant(window.until + 4 * (window.until - window.from));
  Time next_arrival = distant_.empty() ? kNever : distant_.front().at;
  for (const Entry& entry : soon_) next_arrival = std::min(next_arrival, entry.at);

  grow_to(scratch.burst, due.size());
  TimedFrame* out = scratch.burst.data();
  for (const Entry& entry : sort_arrivals(due, window, scratch)) {
    Frame::prefetch(entry.mbuf);
    *out++ = {entry.at, Frame(entry.mbuf), entry.port};
  }
  return {{scratch.burst.data(), out}, next_arrival};
}

void Inbox::put_off_distant(Time horizon) {
  std::erase_if(soon_, [&](const Entry& entry) {
    if (entry.at < horizon) return false;
    distant_.push_back(entry);
    std::push_heap(distant_.begin(), distant_.end(), kLater);
    return true;
  });
}

}  // namespace sluice
