#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "core/error.hpp"
#include "core/settings.hpp"
#include "wire/priority.hpp"

namespace sluice {

inline constexpr kind::Integer kPriorityKind{0, kPriorities - 1};

struct SchedulerSettings {
  std::vector<int> strict{6, 7};
  std::vector<int> weights = std::vector<int>(kPriorities, 1);

  void declare(Settings& settings) {
    settings.add("strict", strict, kind::Integers{kPriorityKind},
                 "Priorities that go before all others, the highest first.");
    settings
        .add("weights", weights, kind::Integers{{1, 1000}},
             "DWRR weights of priorities 0 to 7. Those that are not strict share the port by them, in bytes.")
        .then([this] {
          if (weights.size() != kPriorities) throw InputError("expected 8 weights, one for each priority");
        });
  }
};

/// Strict priority above deficit weighted round robin (Shreedhar and Varghese, 1995).
class Scheduler {
 public:
  Scheduler(const SchedulerSettings& settings, Bytes largest_cost) : strict_(mask_of(settings.strict)) {
    // The smallest quantum covers any frame, so that a round always sends something.
    const int lightest = *std::ranges::min_element(settings.weights);
    for (Priority priority = 0; priority < kPriorities; ++priority) {
      quantum_[priority] = static_cast<std::int32_t>(largest_cost * settings.weights[priority] / lightest);
    }
  }

  /// Picks one of `ready`, which is not empty, and charges it head_cost(priority). A priority that is
  /// `backlogged` but not ready is paused: it keeps its deficit and earns nothing.
  template <class HeadCost>
  Priority pick(PriorityMask ready, PriorityMask backlogged, HeadCost head_cost) {
    if ((ready & (ready - 1)) == 0) return static_cast<Priority>(std::countr_zero(ready));
    if ((ready & strict_) != 0) return static_cast<Priority>(std::bit_width(ready & strict_)) - 1;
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
      if (contains(ready, turn_)) deficit_[turn_] += quantum_[turn_];
    }
  }

 private:
  PriorityMask strict_;
  Priority turn_ = 0;
  PerPriority<std::int32_t> quantum_{};
  PerPriority<std::int32_t> deficit_{};
};

}  // namespace sluice
