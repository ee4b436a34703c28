#pragma once

#include <algorithm>

#include "wire/port/scheduler_settings.hpp"

namespace sluice {

/// InfiniBand's arbitration between virtual lanes: a high and a low table of weighted turns.
class Arbiter {
 public:
  explicit Arbiter(const SchedulerSettings& settings)
      : high_(settings.high_table),
        low_(settings.low_table),
        high_allowance_(settings.high_limit == SchedulerSettings::kNoHighLimit
                            ? kTiB
                            : std::max<Bytes>(settings.high_limit * 4 * kKiB, 1)) {}

  [[nodiscard]] PriorityMask lanes() const { return high_.lanes() | low_.lanes(); }

  /// Some of lanes() must be ready.
  template <class HeadCost>
  Priority pick(PriorityMask ready, HeadCost head_cost) {
    const bool low_waits = (ready & low_.lanes()) != 0;
    if ((ready & high_.lanes()) == 0 || (low_waits && sent_from_high_ >= high_allowance_)) {
      sent_from_high_ = 0;
      return low_.pick(ready, head_cost);
    }
    const Priority lane = high_.pick(ready, head_cost);
    if (low_waits) sent_from_high_ += head_cost(lane);
    return lane;
  }

 private:
  class Table {
   public:
    explicit Table(std::vector<ArbitrationEntry> entries) : entries_(std::move(entries)) {
      std::erase_if(entries_, [](const ArbitrationEntry& entry) { return entry.weight == 0; });
      for (const ArbitrationEntry& entry : entries_) lanes_ |= mask_of(entry.lane);
      turn_ = entries_.size() - 1;
    }

    [[nodiscard]] PriorityMask lanes() const { return lanes_; }

    /// An entry sends while it has any weight left, so its last frame may overshoot.
    template <class HeadCost>
    Priority pick(PriorityMask ready, HeadCost head_cost) {
      while (left_ <= 0 || !contains(ready, entries_[turn_].lane)) {
        turn_ = (turn_ + 1) % entries_.size();
        left_ = entries_[turn_].weight * Bytes{64};
      }
      left_ -= head_cost(entries_[turn_].lane);
      return entries_[turn_].lane;
    }

   private:
    std::vector<ArbitrationEntry> entries_;
    PriorityMask lanes_ = 0;
    std::size_t turn_;
    Bytes left_ = 0;
  };

  Table high_;
  Table low_;
  Bytes high_allowance_;
  Bytes sent_from_high_ = 0;  // while the low table waited
};

}  // namespace sluice
