#pragma once

#include <span>
#include <string>

#include "testbed/report/results.hpp"

namespace sluice {

/// For a terminal: a column for each run, and then what needs saying about each.
std::string comparison_table(std::span<const RunResult> runs);

}  // namespace sluice
