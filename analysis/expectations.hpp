#pragma once

#include "analysis/figures.hpp"

namespace sluice {

/// One [[expect]] of a scenario.
struct Expectation {
  std::optional<std::string> claim;
  std::optional<std::string> variant;
  std::string figure;
  std::optional<std::string> per_variant;
  std::optional<std::string> per_figure;
  std::optional<std::string> equals;
  std::optional<double> at_least;
  std::optional<double> at_most;

  void declare(Settings& settings);
  /// Whether it is about these runs, which may be only some of the scenario's. `runs` is by variant. Throws
  /// SettingError.
  [[nodiscard]] bool fits(const std::map<std::string, FigureNames>& runs,
                          const std::vector<std::string>& all_variants) const;

 private:
  void require_sound_bounds() const;
};

/// Of one expectation on one run.
struct ExpectationResult {
  std::string claim;
  std::string variant;
  std::string measured;  ///< in words, with the arithmetic
  std::optional<double> value;
  bool holds;
};

/// A figure that was not measured meets no expectation. A total of a run that was cut off meets only those
/// that further work could not undo, unless that ending is expected too.
std::vector<ExpectationResult> judge_expectations(std::span<const Expectation> expectations,
                                                  std::span<const RunResult> runs);

std::string expectations_text(std::span<const ExpectationResult> results);

}  // namespace sluice
