#include "testbed/report/results.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "testbed/fabric/path_model.hpp"
#include "testbed/report/explanations.hpp"

namespace sluice {
namespace {

double gbps(double bytes, Time time) { return bytes * 8 / to_seconds(time) / 1e9; }

/// The percentiles are by nearest rank.
template <class Figure>
Distribution<double> distribution_of(const std::vector<FlowResult>& flows, Figure figure) {
  std::vector<double> values(flows.size());
  std::ranges::transform(flows, values.begin(), figure);
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  std::ranges::sort(values);
  const auto nearest_rank = [&](std::size_t percent) {
    return values[(values.size() * percent + 99) / 100 - 1];
  };
  return {mean, nearest_rank(50), nearest_rank(99), values.back()};
}

CompletionTimes completion_times(const std::vector<FlowResult>& flows) {
  const Distribution<double> picoseconds = distribution_of(
      flows, [](const FlowResult& flow) { return static_cast<double>((flow.end - flow.start).count()); });
  const auto time = [](double value) { return Time{static_cast<std::int64_t>(value)}; };
  return {time(picoseconds.mean), time(picoseconds.p50), time(picoseconds.p99), time(picoseconds.max)};
}

/// Jain's index over the connections' rates, each taken while it had a message outstanding.
std::optional<double> fairness(std::vector<FlowResult> flows) {
  struct Connection {
    Bytes bytes = 0;
    Time active{};
    Time active_until{};
  };
  std::map<std::tuple<HostId, HostId, std::uint32_t>, Connection> connections;
  std::ranges::stable_sort(flows, {}, &FlowResult::start);
  for (const FlowResult& flow : flows) {
    Connection& connection = connections[{flow.from, flow.to, flow.channel}];
    connection.bytes += flow.size;
    connection.active += std::max(flow.end - std::max(flow.start, connection.active_until), Time{});
    connection.active_until = std::max(connection.active_until, flow.end);
  }
  std::vector<double> rates;
  rates.reserve(connections.size());
  for (const auto& entry : connections)
    rates.push_back(gbps(static_cast<double>(entry.second.bytes), entry.second.active));
  return jain_index(rates);
}

/// On real ports, a job's ranks first wait for each other.
Time start_of(const std::vector<const RankRunner*>& ranks) {
  Time start = kNever;
  for (const RankRunner* rank : ranks) {
    if (rank != nullptr) start = std::min(start, rank->started_at().value_or(kNever));
  }
  return start;
}

void set_time(JobResult& result, const Job& job, Time time) {
  result.time = time;
  result.share_of_ideal = to_seconds(result.ideal) / to_seconds(time);
  result.goodput_gbps = gbps(static_cast<double>(result.total_bytes), time);
  if (const std::optional<double> bus_bytes = job.pattern->bus_bytes())
    result.busbw_gbps = gbps(*bus_bytes, time);
}

JobResult measure_job(const Job& job, const std::vector<const RankRunner*>& ranks, PathModel& paths) {
  JobResult result;
  result.name = job.name;
  result.pattern = job.settings.pattern;
  result.ranks = ranks.size();
  result.total_bytes = job.pattern->total_bytes();
  result.ideal = paths.ideal_time(job);
  Time end{};
  for (Rank rank = 0; rank < ranks.size(); ++rank) {
    if (ranks[rank] == nullptr) continue;
    end = std::max(end, ranks[rank]->finished_at().value_or(kNever));
    if (const auto wrong = ranks[rank]->wrong()) result.wrong = result.wrong.value_or(0) + *wrong;
    std::map<std::pair<Rank, Bytes>, Time> ideals;
    for (const SendRecord& send : ranks[rank]->sends()) {
      const auto [ideal, is_new] = ideals.try_emplace({send.message.peer, send.size});
      if (is_new) {
        const TransferCost cost = paths.cost(job, rank, send.message.peer, send.size);
        ideal->second = cost.delivery + cost.acknowledgement;
      }
      result.flows.push_back({job.hosts[rank], job.hosts[send.message.peer], send.message.channel, send.size,
                              send.start, send.end, ideal->second});
    }
  }
  if (!result.flows.empty()) {
    result.fct = completion_times(result.flows);
    result.slowdown = distribution_of(result.flows, &FlowResult::slowdown);
  }
  if (end == kNever) return result;

  set_time(result, job, end - start_of(ranks));
  result.fairness = fairness(result.flows);
  return result;
}

PortResult measure_port(const Fabric& fabric, LinkEnd end, Time duration, Time stopped_at) {
  const Topology& topology = fabric.experiment().topology;
  const EgressPort& port = fabric.node(end.node).ports()[end.port];
  PortResult result;
  result.node = topology.name_of(end.node);
  result.port = end.port;
  result.peer = topology.name_of(topology.peer_of(end).node);
  result.counters = port.counters();
  result.frames = port.counters().pfc_frames_sent;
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

}  // namespace

std::string_view status_name(Status status) {
  constexpr std::array<std::string_view, 4> kNames{"completed", "stalled", "failed", "interrupted"};
  return kNames[static_cast<std::size_t>(status)];
}

void add_job(RunResult& result, const Job& job, const std::vector<const RankRunner*>& ranks, PathModel& paths,
             Time stopped_at) {
  const std::optional<Time> time = result.jobs.emplace_back(measure_job(job, ranks, paths)).time;
  result.duration = std::max(result.duration, time ? start_of(ranks) + *time : stopped_at);
}

void widen_job(RunResult& result, const Job& job, Time time, std::optional<std::int64_t> wrong) {
  const auto own = std::ranges::find(result.jobs, job.name, &JobResult::name);
  if (own != result.jobs.end()) {
    set_time(*own, job, time);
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
  result.dynamics = measure_dynamics(fabric);
  result.waiting = describe_waiting(fabric, outcome.stopped_at);

  PathModel paths(experiment);
  for (std::size_t index = 0; index < experiment.jobs.size(); ++index) {
    const Job& job = experiment.jobs[index];
    if (fabric.options().ranks_here(job) > 0)
      add_job(result, job, fabric.ranks_of(index), paths, outcome.stopped_at);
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
  const NicCounters& nics = result.totals.nics;
  if (!fabric.options().on_real_ports && result.totals.drops + result.totals.trims == 0 && nics.naks > 0)
    result.findings.push_back({"reordering", describe_needless_resends(nics.retransmits, nics.timeouts)});
  if (live && !live->timing.kept_up())
    result.findings.push_back(
        {"timing", describe_falling_behind(live->timing, !fabric.options().on_real_ports)});
  if (result.totals.pause_lapses > 0)
    result.findings.push_back({"pause-lapse", describe_lapses(result.totals.pause_lapses,
                                                              result.totals.longest_refresh_gap.value())});
  return result;
}

}  // namespace sluice
