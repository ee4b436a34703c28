// The completion times of whole incasts. docs/distributions.md defines each figure.
#pragma once

#include "analysis/statistics.hpp"
#include "model/ideal/path_model.hpp"
#include "model/run_record.hpp"

namespace sluice {

struct IncastResult {
  HostId to;
  std::size_t senders;
  Time start;
  Time ideal;  ///< on an idle fabric
  Completion completion;
  bool is_in_warm_up;
};

struct IncastResults {
  std::int64_t in_warm_up = 0;
  GroupFigures measured{};  ///< the others
  std::vector<IncastResult> each{};
};

/// Nothing unless the job has incasts, and all of its ranks ran here.
std::optional<IncastResults> measure_incasts(const Experiment& experiment, const Job& job,
                                             const JobRanks& ranks, PathModel& paths, Time now);

}  // namespace sluice
