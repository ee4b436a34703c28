#pragma once

#include "core/units.hpp"
#include "wire/format/priority.hpp"

namespace sluice {

enum class Direction : std::uint8_t { kIn, kOut };

/// The most bytes that one priority of a port has held.
struct Watermarks {
  Bytes queue = 0;     ///< waiting to leave by the port
  Bytes group = 0;     ///< having come by the port, in its reserve and the shared pool; if it is lossless
  Bytes headroom = 0;  ///< likewise, in its headroom
};

/// What a switch on real ports counts for one priority of a port, besides the port's own PortCounters.
struct PriorityCounters {
  std::int64_t frames_received = 0;
  Bytes bytes_received = 0;
  std::int64_t drops_in = 0;
  std::int64_t drops_out = 0;
  std::int64_t ecn_marks = 0;
  Bytes group_bytes = 0;  ///< now, with those in its headroom
  Watermarks since_clear{};
  Watermarks of_run{};
};

}  // namespace sluice
