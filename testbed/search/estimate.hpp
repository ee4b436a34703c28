#pragma once

#include <optional>
#include <string>
#include <vector>

namespace sluice {

/// A mean over seeds, with Student's 95% confidence interval.
struct Estimate {
  /// There must be some.
  explicit Estimate(const std::vector<double>& samples);

  /// Such as "1234 +/- 5.6".
  [[nodiscard]] std::string text(const char* plus_minus = "+/-") const;

  std::size_t count;
  double mean;
  std::optional<double> half_width;  ///< nothing for one sample
};

}  // namespace sluice
