// Functions whose last bits are the same on every machine, which libm's are not. They use only operations
// that IEEE 754 defines exactly.
#pragma once

#include <cmath>
#include <numbers>

#include "core/random.hpp"

namespace sluice {

/// `value` is above 0.
inline double portable_log(double value) {
  int exponent = 0;
  const double mantissa = std::frexp(value, &exponent);
  // ln m = 2 artanh((m - 1) / (m + 1)), whose argument is at most a third.
  const double ratio = (mantissa - 1) / (mantissa + 1);
  double series = 0;
  for (int odd = 35; odd > 0; odd -= 2) series = series * ratio * ratio + 1.0 / odd;
  return 2 * ratio * series + exponent * std::numbers::ln2;
}

inline double portable_exp(double value) {
  const double doublings = std::round(value / std::numbers::ln2);
  const double rest = value - doublings * std::numbers::ln2;
  double series = 1;
  for (int term = 16; term > 0; --term) series = 1 + series * rest / term;
  return std::ldexp(series, static_cast<int>(doublings));
}

/// With a mean of 1.
inline double draw_exponential(RandomStream& draws) {
  return std::max(-portable_log(1 - draws.fraction()), 0.0);
}

}  // namespace sluice
