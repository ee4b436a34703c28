// What can be said of a job that was cut off. Figures over only the messages that ended would leave out the
// slowest, so there are bounds in their place: on what each figure would have come to, had the run gone on.
#pragma once

#include "model/ideal/path_model.hpp"
#include "model/run_record.hpp"

namespace sluice {

/// Each is absent if nothing is known of it.
struct LowerBounds {
  std::optional<double> mean{};
  std::optional<double> p50{};
  std::optional<double> p99{};
  std::optional<double> p999{};
  std::optional<double> max{};
};

struct UnfinishedJob {
  std::int64_t flows = 0;                ///< posted, and not ended
  std::optional<double> share_finished;  ///< of all its messages, if they could be counted
  bool has_all_flows = false;            ///< all have ended
  bool has_all_timed = false;
  bool has_requests = false;
  std::int64_t timed_finished = 0;
  std::optional<Time> least_time;
  LowerBounds fct_us;
  LowerBounds slowdown;
  LowerBounds latency_us;
  std::optional<double> most_share_met;
};

UnfinishedJob bound_job(const Job& job, const JobRanks& ranks, PathModel& paths, Time now);

}  // namespace sluice
