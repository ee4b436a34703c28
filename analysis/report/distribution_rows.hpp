// What the printed table shows of a job's figures by flow size, and of its incasts.
#pragma once

#include <functional>

#include "analysis/job_results.hpp"

namespace sluice {

struct JobRow {
  std::string label;
  std::function<std::optional<std::string>(const JobResult&)> cell_of;  ///< nothing if it was not measured
};

const std::vector<JobRow>& distribution_rows();

}  // namespace sluice
