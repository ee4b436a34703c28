#pragma once

#include <algorithm>
#include <vector>

#include "wire/format/roce.hpp"

namespace sluice {

/// A set of sequence numbers, kept as sorted ranges. It is usually empty.
class SequenceSet {
 public:
  [[nodiscard]] bool empty() const { return ranges_.empty(); }
  [[nodiscard]] Sequence lowest() const { return ranges_.front().first; }

  [[nodiscard]] bool contains(Sequence sequence) const {
    const auto range = std::ranges::upper_bound(ranges_, sequence, {}, &Range::end);
    return range != ranges_.end() && range->first <= sequence;
  }
  [[nodiscard]] Sequence count() const {
    Sequence sum = 0;
    for (const Range& range : ranges_) sum += range.end - range.first;
    return sum;
  }

  /// Adds first .. end-1.
  void insert(Sequence first, Sequence end) {
    if (first >= end) return;
    const auto from = std::ranges::lower_bound(ranges_, first, {}, &Range::end);
    const auto to = std::ranges::upper_bound(ranges_, end, {}, &Range::first);
    if (from != to) {
      first = std::min(first, from->first);
      end = std::max(end, (to - 1)->end);
    }
    ranges_.insert(ranges_.erase(from, to), {first, end});
  }

  void erase(Sequence sequence) {
    if (!contains(sequence)) return;
    const auto range = std::ranges::upper_bound(ranges_, sequence, {}, &Range::end);
    const Range whole = *range;
    ranges_.erase(range);
    insert(whole.first, sequence);
    insert(sequence + 1, whole.end);
  }

  void erase_below(Sequence bound) {
    if (empty()) return;
    ranges_.erase(ranges_.begin(), std::ranges::upper_bound(ranges_, bound, {}, &Range::end));
    if (!empty()) ranges_.front().first = std::max(ranges_.front().first, bound);
  }

 private:
  struct Range {
    Sequence first;
    Sequence end;
  };

  std::vector<Range> ranges_;
};

}  // namespace sluice
