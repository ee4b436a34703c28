// What a run measured of one job. docs/results.md defines each figure.
#pragma once

#include "analysis/incast_results.hpp"
#include "analysis/size_results.hpp"
#include "analysis/stream_results.hpp"
#include "analysis/unfinished_job.hpp"
#include "model/ideal/path_model.hpp"
#include "model/run_record.hpp"

namespace sluice {

struct FlowResult {
  HostId from;
  HostId to;
  std::uint32_t channel;
  Bytes size;
  Time start;
  Time end;
  Time ideal;  ///< on an idle fabric

  [[nodiscard]] double slowdown() const { return to_seconds(end - start) / to_seconds(ideal); }
};

template <class Number>
struct Distribution {
  Number mean;
  Number p50;
  Number p99;
  Number max;
};
using CompletionTimes = Distribution<Time>;

/// Of iterations or requests, over all ranks.
struct LatencyTimes : CompletionTimes {
  Time p999;
  std::int64_t count;
  double share_met;  ///< of requests
};

/// A step of training a model.
struct ModelStepResult {
  ModelStep plan;
  double tokens_per_s;
  double mfu;
  ByParallelism<Time> exposed;
};

/// One iteration of a job that computes.
struct StepResult {
  Time time;
  Time compute;
  Time exposed;  ///< communication that compute did not hide
  Rank slowest_rank;
  std::optional<ModelStepResult> model;
};

/// The job on fewer of its hosts. There are no figures if that run did not finish.
struct ScalingPoint {
  std::size_t gpus;
  std::optional<StepResult> step;
  std::optional<double> efficiency;
};

/// The job with the fabric to itself.
struct AloneResult {
  Time time;
  std::optional<double> slowdown;
  std::optional<LatencyTimes> latency;
};

/// A job's time beyond the ideal, by what held up the rank that was held up longest.
struct GapResult {
  Time paused;
  Time rate_limited;
  Time retransmitting;
  Time waiting;  ///< for a peer: all the rest
  Time skipped;  ///< by the live clock
};

struct JobResult {
  std::string name;
  std::string pattern;
  std::optional<std::string> cc;  ///< not known of a real NIC
  std::vector<std::string> notes;
  std::vector<CollectiveChoice> collectives;
  std::size_t ranks = 0;
  Bytes total_bytes = 0;
  // Of the messages that ended.
  Bytes fabric_bytes = 0;
  Bytes inside_bytes = 0;
  std::int64_t flows_finished = 0;
  Time ideal{};
  std::optional<Time> time;
  std::optional<double> share_of_ideal;
  std::optional<double> busbw_gbps;
  std::optional<double> goodput_gbps;
  std::optional<double> steady_gbps;
  std::optional<std::int64_t> wrong;
  std::optional<CompletionTimes> fct;
  std::optional<Distribution<double>> slowdown;
  std::optional<double> fairness;
  std::optional<LatencyTimes> iteration;
  std::optional<LatencyTimes> latency;
  std::optional<StepResult> step;
  std::optional<GapResult> gap;
  std::optional<FluidRecord::Trust> trust;  ///< in the flow engine
  Time most_throttled{};                    ///< of any rank, by its controller or window
  Rank most_throttled_rank = 0;
  Time longest_timeout{};  ///< of those that ran out
  Bytes acknowledged = 0;  ///< through the fabric, of finished messages or not
  std::vector<ScalingPoint> scaling;
  std::optional<AloneResult> alone;
  std::optional<UnfinishedJob> unfinished;
  std::optional<StreamResults> streams;
  std::optional<SizeResults> by_size;
  std::optional<IncastResults> incasts;
  std::vector<FlowResult> flows;  ///< those that finished, or a random sample of them

  void set_time(const Job& job, Time whole);
};

JobResult measure_job(const Job& job, const JobRanks& ranks, PathModel& paths, const Outcome& outcome);

/// Its controller, its steady goodput, and what held it up. For ranks with emulated NICs.
void add_what_nics_know(JobResult& result, const Job& job, const JobRanks& ranks, const RunSettings& run,
                        Time stopped_at, Time replaying);

}  // namespace sluice
