// Completion time and slowdown by the size of a flow. docs/distributions.md defines each figure.
#pragma once

#include "analysis/statistics.hpp"
#include "model/ideal/path_model.hpp"
#include "model/run_record.hpp"

namespace sluice {

struct FlowResult;

struct SizeBucket : GroupFigures {
  Bytes up_to = 0;  ///< it has the flows above the bucket before it, up to this size
};

struct SizeResults {
  std::int64_t in_warm_up = 0;  ///< flows that were left out
  GroupFigures all{};
  /// Without it, as where no cable has a known delay, the next two are empty.
  std::optional<Bytes> short_up_to{};
  GroupFigures short_flows{};
  GroupFigures long_flows{};
  std::vector<SizeBucket> buckets{};
};

/// Nothing unless the job plans its flows one by one, and they differ in size or start. `finished` has all
/// that ended.
std::optional<SizeResults> measure_by_size(const Experiment& experiment, const Job& job,
                                           const JobRanks& ranks, std::span<const FlowResult> finished,
                                           PathModel& paths, Time now);

}  // namespace sluice
