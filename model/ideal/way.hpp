#pragma once

#include <limits>
#include <vector>

#include "core/units.hpp"

namespace sluice {

/// All paths from one host to another within a plane, at their best: no frame gets through sooner.
struct Way {
  static constexpr double kUnlimited = std::numeric_limits<double>::infinity();

  /// The links side by side, of which each frame crosses one.
  struct Hop {
    static constexpr std::int64_t kCountless = std::int64_t{1} << 40U;

    Rate fastest;
    double total_bps;
    std::int64_t links;

    static Hop over(Rate rate) { return {rate, rate.as_double(), 1}; }
    /// It stores and forwards each frame, and none waits for another.
    static Hop wide(Rate rate) { return {rate, kUnlimited, kCountless}; }
    auto operator<=>(const Hop&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
  };

  std::vector<Hop> hops{};
  Time delay{};                 ///< in cables and pipelines
  double cut_bps = kUnlimited;  ///< of some links that all frames must cross, at no particular hop

  auto operator<=>(const Way&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

}  // namespace sluice
