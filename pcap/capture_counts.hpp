#pragma once

#include <cstdint>

namespace sluice {

struct CaptureCounts {
  std::int64_t frames = 0;      ///< in the file
  std::int64_t missed = 0;      ///< for which a live capture had no room
  std::int64_t over_limit = 0;  ///< that came when the file was full
};

}  // namespace sluice
