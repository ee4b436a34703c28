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

/// Throws InputError.
inline void require_jobs(const Experiment& experiment, const std::string& file_name) {
  if (experiment.jobs.empty())
    throw InputError(
        file_name +
        R"(: job: there is nothing to run; add a [[job]] with pattern = "all-reduce" or "flows")");
}

}  // namespace sluice
