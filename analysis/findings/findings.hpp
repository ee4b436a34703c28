#pragma once

#include "analysis/results.hpp"

namespace sluice {

inline constexpr auto kFindingKinds = std::to_array<std::string_view>(
    {"ecmp-collision", "oversubscription", "slow-link",   "incast",      "head-of-line",  "pfc-before-ecn",
     "cc-underuse",    "cc-never-acted",   "reordering",  "loss",        "straggler",     "timing",
     "pause-lapse",    "slow-receiver",    "pause-storm", "idle-planes", "pause-ignored", "fast-sender",
     "dcbx-mismatch",  "early-timeout",    "link-retry"});

/// Why the run took as long as it did, the most costly cause first. `result` has all its other figures.
std::vector<Finding> find_causes(const Experiment& experiment, const RunRecord& record,
                                 const RunResult& result);

}  // namespace sluice
