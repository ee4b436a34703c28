// Plain sentences about why a run ended as it did.
#pragma once

#include <string>
#include <vector>

#include "model/run_record.hpp"

namespace sluice {

/// One line for each unfinished rank, up to a limit; those with a visible cause come first.
std::vector<std::string> describe_waiting(const Experiment& experiment, const RunRecord& record,
                                          const std::vector<JobRanks>& ranks);

std::string describe_lapses(std::int64_t lapses, Time longest_gap);
std::string describe_falling_behind(const LiveTiming& timing, bool can_dilate);

}  // namespace sluice
