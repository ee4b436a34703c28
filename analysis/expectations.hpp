#pragma once

#include "analysis/figures.hpp"
#include "model/expectation.hpp"

namespace sluice {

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
