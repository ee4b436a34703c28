#pragma once

#include "core/units.hpp"

namespace sluice {

/// What held up one rank's data at its NIC.
struct StallTimes {
  Time waiting{};     ///< with data to send
  Time paused{};      ///< of that: by its peer, or by a full ring
  Time idle{};        ///< of that: the port sent nothing, paused or not
  Time timing_out{};  ///< of that: nothing could be sent until a timeout
  Time skipped{};     ///< of that: by the live clock

  [[nodiscard]] Time throttled() const { return later(idle - paused - timing_out - skipped, {}); }
};

/// What a NIC knows of one rank's queue pairs.
struct SenderRecord {
  StallTimes stalls;
  Bytes acknowledged = 0;
  Bytes acknowledged_in_warm_up = 0;
  Time resending{};  ///< on the wire
  Time timed_out{};  ///< timeouts that ran side by side count once
  Time longest_timeout{};
};

}  // namespace sluice
