#pragma once

#include <algorithm>
#include <bit>
#include <memory>
#include <numeric>

#include "wire/port/arbiter.hpp"

namespace sluice {

/// Strict priority, then any arbitration tables, then deficit weighted round robin (Shreedhar and Varghese,
/// 1995).
class Scheduler {
 public:
  Scheduler(const SchedulerSettings& settings, Bytes largest_cost) : strict_(mask_of(settings.strict)) {
    // The smallest quantum covers any frame, so that a round always sends something.
    const int lightest = *std::ranges::min_element(settings.weights);
    for (Priority priority = 0; priority < kPriorities; ++priority) {
      quantum_[priority] = static_cast<std::int32_t>(largest_cost * settings.weights[priority] / lightest);
    }
    if (settings.high_table.empty() && settings.low_table.empty()) return;
    arbiter_ = std::make_unique<Arbiter>(settings);
    strict_ &= ~arbiter_->lanes();
  }

  [[nodiscard]] PriorityMask strict() const { return strict_; }
  /// What all priorities send in one turn each.
  [[nodiscard]] Bytes round() const { return std::reduce(quantum_.begin(), quantum_.end(), Bytes{0}); }

  /// Picks one of `ready`, which is not empty, and charges it head_cost(priority). A priority that is
  /// `backlogged` but not ready is paused: it keeps its deficit and earns nothing.
  template <class HeadCost>
  Priority pick(PriorityMask ready, PriorityMask backlogged, HeadCost head_cost) {
    if ((ready & (ready - 1)) == 0) return static_cast<Priority>(std::countr_zero(ready));
    if ((ready & strict_) != 0) return highest_of(ready & strict_);
    if (arbiter_ && (ready & arbiter_->lanes()) != 0) return arbiter_->pick(ready, head_cost);
    while (true) {
      if (contains(ready, turn_)) {
        const auto cost = static_cast<std::int32_t>(head_cost(turn_));
        if (cost <= deficit_[turn_]) {
          deficit_[turn_] -= cost;
          return turn_;
        }
      } else if (!contains(backlogged, turn_)) {
        deficit_[turn_] = 0;
      }
      turn_ = (turn_ + 1) % kPriorities;
      // One that max_rates keeps cutting short must not save up without end.
      if (contains(ready, turn_))
        deficit_[turn_] = std::min(deficit_[turn_], 15 * quantum_[turn_]) + quantum_[turn_];
    }
  }

 private:
  PriorityMask strict_;
  Priority turn_ = 0;
  PerPriority<std::int32_t> quantum_{};
  PerPriority<std::int32_t> deficit_{};
  std::unique_ptr<Arbiter> arbiter_;
};

}  // namespace sluice
