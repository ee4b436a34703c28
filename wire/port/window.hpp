#pragma once

#include "core/units.hpp"

namespace sluice {

/// The stretch of time that one poll covers: from `from` up to, but not including, `until`.
///
/// On the virtual clock nothing is ever due before `from`. On the live clock a stall can leave arrivals and
/// timers overdue; they then happen at `from`, arrivals first.
struct Window {
  Time from;
  Time until;
};

}  // namespace sluice
