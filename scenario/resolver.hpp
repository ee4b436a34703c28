#pragma once

#include <string>
#include <vector>

#include "model/expectation.hpp"
#include "model/experiment.hpp"
#include "scenario/section.hpp"

namespace sluice {

/// One table of a scenario in which nothing is left to a default.
struct ResolvedTable {
  std::string path;  ///< empty for the top level
  bool is_list_item;
  Assignments values;
};

struct ResolvedVariant {
  Experiment experiment;
  std::vector<ResolvedTable> tables;  ///< reading these gives the same experiment
};

struct Purpose {
  bool only_checks = false;  ///< so a buffer may be too small, and the run too large for memory
  std::size_t processes = 1;
  bool on_real_ports = false;
  std::optional<Bytes> memory{};  ///< in place of this machine's
  /// For [[expect]]s. Without it, any name of a figure passes.
  std::function<FigureCheck(const Experiment&)> figure_check{};
};

/// Reads a document that has no variants, and whose jobs are keyed by name. Throws InputError.
ResolvedVariant resolve(Entry document, Warnings& warnings, const Purpose& purpose = {});

}  // namespace sluice
