#pragma once

#include "core/units.hpp"
#include "wire/format/priority.hpp"

namespace sluice {

/// When a port's peer held each priority back, by a pause or for want of credit.
struct PauseTimes {
  PerPriority<Time> until{};   ///< of the latest pause; kNever for want of credit
  PerPriority<Time> since{};   ///< likewise
  PerPriority<Time> totals{};  ///< including what is still to run

  [[nodiscard]] bool is_paused(Priority priority, Time now) const { return until[priority] > now; }

  /// It is paused, and has been without a break since then.
  [[nodiscard]] bool is_paused_since(Priority priority, Time start, Time now) const {
    return is_paused(priority, now) && since[priority] <= start;
  }

  [[nodiscard]] Time time_paused(Time now, Priority priority) const {
    return totals[priority] - later(until[priority] - later(now, since[priority]), {});
  }

  /// Summed over the priorities.
  [[nodiscard]] Time time_paused(Time now) const {
    Time total{};
    for (Priority priority = 0; priority < kPriorities; ++priority) total += time_paused(now, priority);
    return total;
  }
};

}  // namespace sluice
