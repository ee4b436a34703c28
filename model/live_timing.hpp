// Whether a live run kept up with the clock. docs/live.md explains the rule.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/units.hpp"

namespace sluice {

/// DCQCN's shortest period of reaction. A frame later than this could have changed what a controller did.
inline constexpr Time kLateFrame = 4us;
/// An lcore further behind the clock than this is not running in real time.
inline constexpr Time kBehind = 50us;

/// What one lcore measured. Times are fabric time.
struct LcoreTiming {
  Time elapsed{};
  Time worst_gap{};  ///< between two readings of the clock
  Time behind{};     ///< for how long it lagged by more than kBehind
  Time lost{};       ///< skipped, because it lagged by more than it may catch up
  Time working{};    ///< spent on windows, not waiting
  std::int64_t frames = 0;
  std::int64_t late_frames = 0;

  void count_frame(Time lateness) {
    ++frames;
    if (lateness > kLateFrame) ++late_frames;
  }
};

/// The shares are those of the worst lcore.
struct LiveTiming {
  static constexpr double kMostLost = 0.01;
  static constexpr double kMostLate = 0.01;
  static constexpr double kMostBehind = 0.25;

  Time worst_poll_gap{};  ///< on the wall clock
  double lost_share = 0;
  double late_share = 0;
  double behind_share = 0;
  std::int64_t suggested_dilation = 1;  ///< one at which it probably would keep up

  [[nodiscard]] bool kept_up() const {
    return lost_share <= kMostLost && late_share <= kMostLate && behind_share <= kMostBehind;
  }
};

LiveTiming judge_timing(std::span<const LcoreTiming> lcores, double dilation, Time catch_up);

}  // namespace sluice
