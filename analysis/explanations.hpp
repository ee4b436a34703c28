// Plain sentences about why a run ended as it did.
#pragma once

#include <string>
#include <vector>

#include "engine/packet/fabric.hpp"
#include "model/live_timing.hpp"

namespace sluice {

/// What an unfinished rank waits for.
std::string describe_rank(const Job& job, Rank rank, const RankRunner& runner);
/// One line for each unfinished rank, up to a limit; those with a visible cause come first.
std::vector<std::string> describe_waiting(const Fabric& fabric, Time now);

std::string describe_lapses(std::int64_t lapses, Time longest_gap);
std::string describe_falling_behind(const LiveTiming& timing, bool can_dilate);

}  // namespace sluice
