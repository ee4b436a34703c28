// What `sluice tune` may change, and what it aims at.
#pragma once

#include "analysis/figures.hpp"

namespace sluice {

/// A setting between two values.
class Knob {
 public:
  /// KEY=LOW..HIGH, of sizes, times, rates or numbers. Throws InputError.
  explicit Knob(const std::string& text);

  /// `place` is from 0 to 1, on a logarithmic scale unless the range starts at 0. The value has three digits.
  [[nodiscard]] std::string assignment(double place) const;

  /// For ECN, PFC and the controllers, as far as the experiment uses them.
  static std::vector<Knob> usual_for(const Experiment& experiment);

 private:
  enum class Unit { kSize, kTime, kRate, kWhole, kNumber };

  std::string key_;
  Unit unit_ = Unit::kNumber;
  double low_ = 0;
  double high_ = 0;
};

/// A limit on a figure, which must hold for every seed.
struct Requirement {
  /// FIGURE<=NUMBER, FIGURE>=NUMBER or FIGURE=NUMBER. Throws InputError.
  explicit Requirement(const std::string& written, std::string_view example = "totals.pauses<=0");

  /// 0 if the value meets it, and otherwise more the further off it is.
  [[nodiscard]] double shortfall(double value) const;
  /// The least for any value in the range.
  [[nodiscard]] double shortfall(FigureRange range) const { return shortfall(closest_in(range)); }
  [[nodiscard]] double closest_in(FigureRange range) const {
    return std::clamp(least.value_or(range.least), range.least, range.most);
  }
  [[nodiscard]] bool holds_throughout(FigureRange range) const {
    return range.least >= least.value_or(range.least) && range.most <= most.value_or(range.most);
  }

  std::string text;
  std::string figure;
  std::optional<double> least;
  std::optional<double> most;
};

}  // namespace sluice
