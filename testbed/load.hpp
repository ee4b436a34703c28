#pragma once

#include "analysis/figures.hpp"
#include "scenario/scenario.hpp"

namespace sluice {

/// As load_scenario(), and each [[expect]] must name a figure that the results could have.
inline Scenario load(Entry document, const std::vector<std::string>& assignments = {},
                     const std::vector<std::string>& only_variants = {}, Purpose purpose = {}) {
  purpose.figure_check = [](const Experiment& experiment) -> FigureCheck {
    return std::bind_front(&FigureNames::require, FigureNames(experiment));
  };
  return load_scenario(std::move(document), assignments, only_variants, purpose);
}

}  // namespace sluice
