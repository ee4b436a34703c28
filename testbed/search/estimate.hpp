#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/figures.hpp"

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

/// One figure on several seeds. There is no mean unless it is known on each: those that were cut off are the
/// slow ones.
struct SeedFigures {
  std::vector<FigureRange> ranges;

  [[nodiscard]] std::size_t cut_off() const;
  [[nodiscard]] std::optional<Estimate> estimate() const;
  /// Of the mean. There must be some.
  [[nodiscard]] FigureRange bounds() const;
  /// The estimate, or such as "at least 1000", or "not known".
  [[nodiscard]] std::string text(const char* plus_minus = "+/-") const;
};

}  // namespace sluice
