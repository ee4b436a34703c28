#pragma once

#include "core/units.hpp"

namespace sluice {

/// What held up one rank's data at its NIC.
struct StallTimes {
  Time waiting{};     ///< with data to send
  Time paused{};      ///< of that
  Time idle{};        ///< of that: the port sent nothing, paused or not
  Time timing_out{};  ///< of that: nothing could be sent until a timeout

  [[nodiscard]] Time throttled() const { return later(idle - paused - timing_out, {}); }
};

}  // namespace sluice
