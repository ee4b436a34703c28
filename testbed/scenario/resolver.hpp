#pragma once

#include <string>
#include <vector>

#include "testbed/fabric/experiment.hpp"
#include "testbed/scenario/section.hpp"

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

/// `sluice check` wants to see a buffer that is too small, where a run must refuse it.
enum class Purpose { kRun, kCheck };

/// Reads a document that has no variants, and whose jobs are keyed by name. Throws InputError.
ResolvedVariant resolve(const Entry& document, Warnings& warnings, Purpose purpose = Purpose::kRun);

}  // namespace sluice
