// What findings are drawn from: the record of a run, and its other results.
#pragma once

#include "analysis/findings/traced_flows.hpp"
#include "analysis/link_replays.hpp"
#include "analysis/results.hpp"

namespace sluice {

using Flows = std::vector<const TracedFlow*>;

class Evidence {
 public:
  Evidence(const Experiment& of_experiment, const RunRecord& of_record, const RunResult& of_result);

  [[nodiscard]] const PortRecord& port(LinkEnd end) const { return record.port(end); }
  [[nodiscard]] Time busy(LinkEnd end) const { return port(end).counters.busy; }
  /// Of that, what it waited for link-level retry.
  [[nodiscard]] Time replaying(LinkEnd end) const { return time_replaying(topology, record, end); }
  /// On the wire, in all priorities.
  [[nodiscard]] Bytes bytes_sent(LinkEnd end) const;
  [[nodiscard]] Time paused(LinkEnd end, Priority lane) const { return paused(end, lane, whole_run()); }
  [[nodiscard]] Time paused(LinkEnd end, Priority lane, Window window) const;
  /// In the priority that was paused longest.
  [[nodiscard]] Time most_paused(LinkEnd end) const;

  /// What the link could have carried, on average; nothing while it was down.
  [[nodiscard]] double mean_bps(LinkEnd end, Window window) const;
  /// Its lowest and highest, before the run ended.
  [[nodiscard]] std::pair<Rate, Rate> rates_of(LinkEnd end) const;
  /// Those before the run ended.
  [[nodiscard]] std::span<const LinkEvent> events() const { return events_; }
  [[nodiscard]] Window whole_run() const { return {{}, result.duration}; }

  /// Of a switch's port, here and below.
  [[nodiscard]] Bytes queue_peak(LinkEnd end) const { return record.queue(end).peak(); }
  [[nodiscard]] const SwitchSettings& settings(LinkEnd end) const { return *experiment.switches[end.node]; }
  [[nodiscard]] Bytes bdp(LinkEnd end) const { return experiment.scale_of(end).bdp(rates_of(end).second); }

  [[nodiscard]] std::string name(LinkEnd end) const { return topology.name_of(end); }
  [[nodiscard]] std::string name(const TracedFlow& flow) const;
  [[nodiscard]] std::string job_name(std::size_t job) const {
    return "job " + Value{result.jobs[job].name}.literal();
  }
  /// How long it ran, finished or not.
  [[nodiscard]] Time job_time(std::size_t job) const;
  [[nodiscard]] const Job& job_of(const TracedFlow& flow) const { return experiment.jobs[flow.job]; }
  [[nodiscard]] const NicProfile& nic_of(const TracedFlow& flow) const;
  /// Of its path on an idle fabric, at its sender's rate.
  [[nodiscard]] Bytes round_trip_bytes(const TracedFlow& flow) const;

  /// Worked out when first asked for.
  [[nodiscard]] const TracedFlows& flows() const;

  /// One job ran to its end, and nothing failed or changed. Only then can the evidence alone tell what a
  /// change will do.
  [[nodiscard]] bool is_plain_run() const;
  /// An assignment that reaches a job's NICs, whatever else sets them.
  [[nodiscard]] std::string nic_setting(const Job& job, std::string_view key, std::string_view value) const;

  const Experiment& experiment;
  const Topology& topology;
  const RunRecord& record;
  const std::vector<JobRanks> ranks;  ///< by job
  const RunResult& result;

 private:
  std::span<const LinkEvent> events_;
  std::map<LinkId, std::vector<const LinkEvent*>> events_of_link_;
  mutable std::optional<TracedFlows> flows_;
};

using Findings = std::vector<Finding>;

// Each adds at most one finding of a kind, or for loss, of a cause.
void find_overloaded_links(const Evidence& evidence, Findings& findings);
void find_incast(const Evidence& evidence, Findings& findings);
void find_head_of_line_blocking(const Evidence& evidence, Findings& findings);
void find_pfc_before_ecn(const Evidence& evidence, Findings& findings);
void find_controller_faults(const Evidence& evidence, Findings& findings);
void find_idle_planes(const Evidence& evidence, Findings& findings);
void find_straggler(const Evidence& evidence, Findings& findings);
void find_reordering(const Evidence& evidence, Findings& findings);
void find_early_timeouts(const Evidence& evidence, Findings& findings);
void find_link_retry(const Evidence& evidence, Findings& findings);
void find_slow_receiver(const Evidence& evidence, Findings& findings);
/// These two also work on the part of a fabric that is on real ports.
void find_pause_storm(const Evidence& evidence, Findings& findings);
void find_loss(const Evidence& evidence, Findings& findings);
void find_unseen_loss(const Evidence& evidence, Findings& findings);
void find_ignored_pauses(const Evidence& evidence, Findings& findings);
void find_fast_senders(const Evidence& evidence, Findings& findings);
void find_dcbx_mismatches(const Evidence& evidence, Findings& findings);

/// How many of the worst places a finding looks at closely.
inline constexpr std::size_t kMostSuspects = 64;

/// The most costly, first.
template <class Suspect>
void keep_worst(std::vector<std::pair<Time, Suspect>>& suspects) {
  std::ranges::stable_sort(suspects, std::greater{}, &std::pair<Time, Suspect>::first);
  if (suspects.size() > kMostSuspects) suspects.erase(suspects.begin() + kMostSuspects, suspects.end());
}

inline double ratio_of(Time one, Time other) { return to_seconds(one) / to_seconds(later(other, Time{1})); }
/// Such as "1 frame" or "2 frames".
std::string counted(std::int64_t count, std::string_view noun);
std::set<std::size_t> jobs_of(const Flows& flows);
/// Which held them longest, and for how long in all.
std::pair<Limit, Time> main_limit(const Flows& flows);
/// A setting's value for advice, rounded up to whole KB.
std::string size_setting(Bytes size);
std::string job_key(const Job& job, std::string_view key);

}  // namespace sluice
