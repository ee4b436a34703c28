#include "analysis/results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "analysis/explanations.hpp"
#include "analysis/findings/findings.hpp"
#include "model/ideal/path_model.hpp"

namespace sluice {
namespace {

PortResult measure_port(const Fabric& fabric, LinkEnd end, Time duration, Time stopped_at) {
  const Topology& topology = fabric.experiment().topology;
  const EgressPort& port = fabric.node(end.node).ports()[end.port];
  PortResult result;
  result.node = topology.name_of(end.node);
  result.port = end.port;
  result.peer = topology.name_of(topology.peer_of(end).node);
  result.counters = port.counters();
  result.frames = port.counters().pfc_frames_sent + port.counters().credit_frames_sent;
  result.bytes = result.frames * kSmallestFrame;
  for (const PortCounters::Traffic& traffic : port.counters().sent) {
    result.frames += traffic.frames;
    result.bytes += traffic.bytes;
  }
  // A frame counts from its first bit, so the last one can reach past the end.
  result.busy_share =
      std::min(to_seconds(port.counters().busy) / to_seconds(std::max(duration, Time{1})), 1.0);
  result.paused = port.time_paused(stopped_at);
  if (!topology.is_host(end.node)) {
    const QueueGauge& gauge = fabric.switch_at(end.node).queue_gauge(end.port);
    result.queue_p99 = gauge.percentile(0.99, duration);
    result.queue_peak = gauge.peak();
  }
  return result;
}

void add_drops(DropCounts& sum, const DropCounts& more) {
  std::ranges::transform(sum, more, sum.begin(), std::plus{});
}

void add_port(Totals& totals, const PortResult& port) {
  const PortCounters& counters = port.counters;
  totals.packet_hops += port.frames - counters.lost_on_link;
  totals.drops += std::reduce(counters.drops.begin(), counters.drops.end());
  add_drops(totals.drops_by_cause, counters.drops);
  totals.trims += counters.trims;
  totals.ecn_marks += counters.ecn_marks;
  totals.pauses += counters.pauses_sent;
  totals.pause_frames += counters.pfc_frames_sent;
  totals.credit_frames += counters.credit_frames_sent;
  totals.storms += counters.storms_detected;
  totals.storms_ended += counters.storms_ended;
  totals.pause_lapses += counters.pause_lapses;
  if (counters.longest_refresh_gap > totals.longest_refresh_gap.value_or(Time{}))
    totals.longest_refresh_gap = counters.longest_refresh_gap;
  totals.queue_p99 = std::max(totals.queue_p99, port.queue_p99);
  totals.queue_peak = std::max(totals.queue_peak, port.queue_peak);
}

/// Wrong data fails a run, however it ended.
void fail_on_wrong_data(RunResult& result, const std::string& job, std::optional<std::int64_t> wrong) {
  if (wrong.value_or(0) == 0) return;
  result.status = Status::kFailed;
  result.reason = fmt::format("verify found {} wrong elements in job {}", *wrong, Value{job}.literal());
}

std::string controllers_of(const Job& job) {
  std::set<std::string_view> titles;
  for (const auto& nic : job.nics) titles.insert(nic->cc_title);
  return fmt::to_string(fmt::join(titles, ", "));
}

}  // namespace

void add_job(RunResult& result, const Job& job, const std::vector<const RankRunner*>& ranks, PathModel& paths,
             Time stopped_at) {
  const std::optional<Time> time = result.jobs.emplace_back(measure_job(job, ranks, paths, stopped_at)).time;
  result.duration = std::max(result.duration, time ? start_of(ranks) + *time : stopped_at);
}

void widen_job(RunResult& result, const Job& job, Time time, std::optional<std::int64_t> wrong) {
  const auto own = std::ranges::find(result.jobs, job.name, &JobResult::name);
  if (own != result.jobs.end()) {
    own->set_time(job, time);
    own->wrong = wrong;
  }
  fail_on_wrong_data(result, job.name, wrong);
}

RunResult measure(const Fabric& fabric, const Outcome& outcome, const std::optional<LiveResult>& live,
                  const std::function<DropCounts(LinkEnd)>& device_drops) {
  const Experiment& experiment = fabric.experiment();
  RunResult result;
  result.variant = experiment.variant;
  result.seed = experiment.seed;
  result.live = live;
  result.status = outcome.status;
  result.reason = outcome.reason;
  if (outcome.deadlock)
    result.deadlock = {outcome.deadlock->priority, outcome.deadlock->port_names(experiment.topology)};
  result.dynamics = measure_dynamics(fabric);
  result.waiting = describe_waiting(fabric, outcome.stopped_at);

  PathModel paths(experiment);
  for (std::size_t index = 0; index < experiment.jobs.size(); ++index) {
    const Job& job = experiment.jobs[index];
    if (fabric.options().ranks_here(job) == 0) continue;
    add_job(result, job, fabric.ranks_of(index), paths, outcome.stopped_at);
    result.jobs.back().cc = controllers_of(job);
    result.jobs.back().steady_gbps =
        steady_goodput(fabric, index, result.jobs.back().time, outcome.stopped_at);
    explain_gap(result.jobs.back(), job, fabric, outcome.stopped_at);
  }
  if (result.jobs.empty()) result.duration = outcome.stopped_at;
  for (NodeId node = 0; node < experiment.topology.node_count(); ++node) {
    if (!fabric.runs(node)) continue;
    for (PortId port = 0; port < experiment.topology.port_count(node); ++port) {
      PortResult& measured =
          result.ports.emplace_back(measure_port(fabric, {node, port}, result.duration, outcome.stopped_at));
      if (device_drops) add_drops(measured.counters.drops, device_drops({node, port}));
      add_port(result.totals, measured);
    }
  }
  for (HostId host = 0; host < experiment.topology.host_count(); ++host) {
    if (!fabric.runs(host)) continue;
    const NicCounters& counters = result.hosts[host] = fabric.host(host).counters();
    for (const NicCounterField& field : kNicCounterFields)
      result.totals.nics.*field.member += counters.*field.member;
  }
  for (const JobResult& job : result.jobs) fail_on_wrong_data(result, job.name, job.wrong);
  result.findings = find_causes(fabric, result, outcome.stopped_at);
  if (fabric.options().keeps_history) result.plots = gather_plot_data(fabric, result.duration);
  return result;
}

}  // namespace sluice
