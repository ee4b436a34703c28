// The searches and averages that tests share.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/units.hpp"

namespace sluice::tester {

/// There must be some.
template <class Number>
Number median(std::vector<Number> values) {
  const auto middle = values.begin() + (std::ssize(values) - 1) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

/// The largest value for which `holds`, or one within `resolution` below that. It holds at `low`, and not at
/// `high`.
template <class Holds>
std::int64_t bisect(std::int64_t low, std::int64_t high, std::int64_t resolution, Holds holds) {
  while (high - low > std::max<std::int64_t>(resolution, 1)) {
    const std::int64_t middle = low + (high - low) / 2;
    (holds(middle) ? low : high) = middle;
  }
  return low;
}

/// Likewise to within a share of itself, for a value from 0 to `most`. It doubles `first` until that fails.
template <class Holds>
std::int64_t search_upwards(std::int64_t first, std::int64_t most, double share, Holds holds) {
  std::int64_t low = 0;
  for (std::int64_t high = std::min(first, most); low < most; high = std::min(2 * high, most)) {
    if (!holds(high))
      return bisect(low, high, static_cast<std::int64_t>(share * static_cast<double>(low)), holds);
    low = high;
  }
  return most;
}

inline Rate rate_of(double bps) {
  return Rate::bps(std::max<std::int64_t>(std::llround(bps), Rate::kSlowestBps));
}

inline double ratio(std::int64_t part, std::int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<std::int64_t>(whole, 1));
}

inline std::string rate_text(double bps) {
  return bps >= 999.95e6 ? fmt::format("{:.4g} Gb/s", bps / 1e9) : fmt::format("{:.4g} Mb/s", bps / 1e6);
}

inline std::string frames_text(std::int64_t count) {
  return std::to_string(count) + (count == 1 ? " frame" : " frames");
}

}  // namespace sluice::tester
