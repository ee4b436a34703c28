// Findings about the hosts: what limited their queue pairs, and their compute.
#include <fmt/format.h>

#include <bit>

#include "analysis/findings/evidence.hpp"
#include "core/quantity.hpp"

namespace sluice {
namespace {

constexpr double kIdleEnough = 0.8;

/// For how long the port was paused, or busy with frames that the priority has to wait for.
Time occupied(const Evidence& evidence, LinkEnd end, Priority lane) {
  const SchedulerSettings& scheduler = evidence.experiment.scheduler_at(end.node);
  const PriorityMask strict = mask_of(scheduler.strict);
  const PriorityMask rivals = contains(strict, lane) && scheduler.goes_by_weights()
                                  ? strict & ~(mask_of(lane) - 1)
                                  : ~PriorityMask{0};
  double of_rivals = 0;
  double of_all = 0;
  for (Priority each = 0; each < kPriorities; ++each) {
    const auto bytes = static_cast<double>(evidence.port(end).counters.sent[each].bytes);
    of_all += bytes;
    of_rivals += contains(rivals, each) ? bytes : 0;
  }
  return scaled(evidence.busy(end), of_rivals / std::max(of_all, 1.0)) + evidence.paused(end, lane);
}

/// Of the ports that they may have crossed.
Time most_occupied(const Evidence& evidence, const Flows& flows) {
  std::set<StageId> stages;
  for (const TracedFlow* flow : flows) stages.insert(flow->stages.begin(), flow->stages.end());
  Time most{};
  for (const StageId stage : stages) {
    for (const LinkEnd end : evidence.flows().ports(stage))
      most = later(most, occupied(evidence, end, evidence.job_of(*flows.front()).lane()));
  }
  return most;
}

/// No two of the job's flows can meet, whatever their source ports, so that more in flight cannot congest
/// anything.
bool is_uncontended(const Evidence& evidence, std::size_t job) {
  const Topology& topology = evidence.topology;
  std::set<std::size_t> ports;
  const std::size_t in_plane = 2 * topology.links().size() / topology.plane_count();
  for (const TracedFlow* flow : evidence.flows().of_job(job)) {
    for (const StageId stage : flow->stages) {
      for (const LinkEnd end : evidence.flows().ports(stage)) {
        // More queue pairs would bring it to the other planes.
        if (!ports.insert(topology.index_of(end) % in_plane).second ||
            topology.link_at(end).rate < topology.link_at({flow->from, 0}).rate)
          return false;
      }
    }
  }
  return evidence.is_plain_run() && evidence.experiment.jobs[job].paths->worst.width == 1;
}

/// What held the flow, in words, and what would let it go.
std::pair<std::string, std::vector<Advice>> explain_limit(const Evidence& evidence, const TracedFlow& flow,
                                                          Limit limit) {
  const Job& job = evidence.job_of(flow);
  const NicSettings& nic = evidence.nic_of(flow).settings;
  const Bytes round_trip = evidence.round_trip_bytes(flow);
  if (limit == Limit::kWindow) {
    const std::string window = size_setting(2 * std::max(round_trip, nic.window.value()));
    return {"nic.window",
            {{{evidence.nic_setting(job, "window", window)}, is_uncontended(evidence, flow.job)}}};
  }
  if (limit == Limit::kTransport && nic.transport->caps_window && !nic.window) {
    return {"IRN's limit of one round trip's packets past the first that is missing",
            {{{evidence.nic_setting(job, "window", size_setting(4 * round_trip))}}}};
  }
  if (limit == Limit::kTransport) {
    const Sequence packets = most_outstanding(nic.transport->framing);
    const auto needed = std::bit_ceil(static_cast<std::uint64_t>(round_trip / (packets * nic.mtu)) + 1);
    const std::uint64_t qps =
        std::min<std::uint64_t>(std::max<std::uint64_t>(needed, std::uint64_t{2} * job.stripes), 128);
    return {fmt::format("{}'s limit of {} outstanding packets ({}, where a round trip holds {})",
                        nic.transport->title, packets, approximate_size(packets * nic.mtu),
                        approximate_size(round_trip)),
            {{{evidence.nic_setting(job, "qps", std::to_string(qps))}, is_uncontended(evidence, flow.job)}}};
  }
  // A controller that steers by a rate takes many milliseconds to get back to it.
  if (evidence.nic_of(flow).algorithm->needs().marks) return {nic.cc_name(), {}};
  return {nic.cc_name(), {{{evidence.nic_setting(job, "cc", "nscc")}}}};
}

std::optional<Finding> underuse_in(const Evidence& evidence, std::size_t index, Time lost) {
  const Job& job = evidence.experiment.jobs[index];
  const Rank rank = evidence.result.jobs[index].most_throttled_rank;
  const HostId host = job.hosts[rank];
  Flows flows = evidence.flows().of_job(index);
  std::erase_if(flows, [host](const TracedFlow* flow) { return flow->from != host; });
  const StallTimes delays = evidence.ranks[index][rank]->sender.value().stalls;
  const auto [limit, limited_for] = main_limit(flows);
  // A port also stands still under its max_rates.
  if (limit == Limit::kNone || limited_for < delays.throttled() / 2) return std::nullopt;
  const double share = ratio_of(most_occupied(evidence, flows), delays.waiting - delays.timing_out);
  if (share > kIdleEnough) return std::nullopt;

  const TracedFlow* const held = std::ranges::max(
      flows, {}, [limit = limit](const TracedFlow* flow) { return flow->limited_by(limit); });
  const auto [limiter, advice] = explain_limit(evidence, *held, limit);
  const bool may_have_lost_notices = limit == Limit::kController && evidence.result.totals.drops > 0 &&
                                     evidence.nic_of(*held).algorithm->receiver() != nullptr;
  return Finding{
      "cc-underuse",
      fmt::format("In {}, {} held {} back for {}, while no link on its way was taken for more than "
                  "{:.0f}% of the time.{}",
                  evidence.job_name(index), limiter, evidence.topology.name_of(host),
                  approximate_time(earlier(delays.throttled(), limited_for)), std::ceil(100 * share),
                  may_have_lost_notices
                      ? " What its receiver told it may be among the frames that were dropped."
                      : ""),
      earlier(lost, scaled(delays.waiting, 1 - share)), advice};
}

bool has_controller_acted(const Evidence& evidence, std::size_t job) {
  if (evidence.result.jobs[job].most_throttled > evidence.job_time(job) / 1000) return true;
  // One flow may be held while another keeps the port busy.
  const Flows& flows = evidence.flows().of_job(job);
  return std::ranges::any_of(flows, [](const TracedFlow* flow) {
    return flow->limited_by(Limit::kController) > flow->active / 100;
  });
}

void add_idle_controllers(const Evidence& evidence, Findings& findings) {
  const Totals& totals = evidence.result.totals;
  if (totals.nics.cnps_handled > 0 || std::ranges::count(findings, "pfc-before-ecn", &Finding::kind) > 0)
    return;
  std::set<std::string> names;
  bool heeds_ecn = false;
  for (std::size_t index = 0; index < evidence.result.jobs.size(); ++index) {
    const NicProfile& nic = *evidence.experiment.jobs[index].nics.front();
    if (!nic.algorithm->needs().slows_down || evidence.result.jobs[index].fabric_bytes == 0) continue;
    if (has_controller_acted(evidence, index)) return;
    names.insert(nic.settings.cc_name());
    heeds_ecn |= nic.heeds_ecn();
  }
  if (names.empty()) return;
  const Bytes peak = totals.queue_peak.value_or(0);
  const bool has_queued = heeds_ecn && peak > 16 * evidence.experiment.largest_frame &&
                          totals.ecn_marks == 0 && evidence.experiment.leaf_settings(0).marks_by_red();
  findings.push_back(
      {"cc-never-acted",
       fmt::format(
           "Congestion control ({}) never slowed a sender, so this run says nothing about it. The deepest "
           "queue was {}, "
           "with {} ECN marks. To see it act, {}.",
           fmt::join(names, ", "), approximate_size(peak), totals.ecn_marks,
           has_queued
               ? fmt::format(
                     "lower switch.ecn.kmin and kmax to about {} and {}, which is likely to slow the job",
                     size_setting(peak / 8), size_setting(peak / 2))
           : totals.ecn_marks > 0 ? "find out why it ignores such a queue"
                                  : "add a job that competes for a link")});
}

std::optional<Finding> idle_planes_in(const Evidence& evidence, std::size_t index) {
  const Plane planes = evidence.topology.plane_count();
  const Job& job = evidence.experiment.jobs[index];
  if (job.stripes % planes == 0) return std::nullopt;
  // Of the ports at either end of its flows, the one with most of its bytes.
  std::map<StageId, Bytes> bytes;
  for (const TracedFlow* flow : evidence.flows().of_job(index)) {
    if (evidence.nic_of(*flow).paths->needs().sprays) return std::nullopt;
    for (const StageId end : {flow->stages.front(), flow->stages.back()}) bytes[end] += flow->bytes;
  }
  if (bytes.empty()) return std::nullopt;
  const auto& [stage, most] = *std::ranges::max_element(bytes, {}, &std::pair<const StageId, Bytes>::second);
  const LinkEnd busiest = evidence.flows().ports(stage).front();
  const bool is_uplink = evidence.topology.is_host(busiest.node);
  const HostId host = is_uplink ? busiest.node : evidence.topology.peer_of(busiest).node;
  const Time busy = evidence.rates_of(busiest).second.time_for(most);
  int idle = 0;
  for (Plane plane = 0; plane < planes; ++plane) {
    const LinkEnd end = is_uplink ? LinkEnd{host, plane} : evidence.topology.peer_of({host, plane});
    const bool was_up =
        evidence.mean_bps(end, evidence.whole_run()) > 0.9 * evidence.topology.link_at(end).rate.as_double();
    idle += was_up && evidence.busy(end) < busy / 10 ? 1 : 0;
  }
  // However they were spread, the busiest host would need this long.
  std::map<std::pair<HostId, bool>, Time> spread;
  for (const TracedFlow* flow : evidence.flows().of_job(index)) {
    for (const auto& end : {std::pair(flow->from, true), std::pair(flow->to, false)})
      spread[end] += evidence.rates_of({end.first, 0}).second.time_for(flow->bytes) / planes;
  }
  const Time needed =
      std::ranges::max_element(spread, {}, [](const auto& each) { return each.second; })->second;
  if (idle == 0 || busy < evidence.job_time(index) / 2 || ratio_of(busy, needed) < 1.25) return std::nullopt;
  const std::uint32_t qps = (job.stripes / planes + 1) * planes;
  return Finding{
      "idle-planes",
      fmt::format("In {}, {} was busy for {}, while {} of {}'s {} planes {} idle: a queue pair keeps to "
                  "one plane.",
                  evidence.job_name(index), evidence.name(busiest), approximate_time(evidence.busy(busiest)),
                  idle, evidence.topology.name_of(host), planes, idle == 1 ? "was" : "were"),
      busy - needed,
      {{{evidence.nic_setting(job, "qps", std::to_string(qps))}, is_uncontended(evidence, index)}}};
}

}  // namespace

void find_controller_faults(const Evidence& evidence, Findings& findings) {
  std::vector<std::pair<Time, std::size_t>> suspects;
  for (std::size_t index = 0; index < evidence.result.jobs.size(); ++index) {
    const JobResult& job = evidence.result.jobs[index];
    const Time lost = job.gap ? job.gap->rate_limited : job.most_throttled;
    if (lost >= evidence.job_time(index) / 10 && lost > Time{}) suspects.emplace_back(lost, index);
  }
  keep_worst(suspects);
  for (const auto& [lost, index] : suspects) {
    if (std::optional<Finding> finding = underuse_in(evidence, index, lost))
      return findings.push_back(std::move(*finding));
  }
  if (evidence.result.status == Status::kCompleted) add_idle_controllers(evidence, findings);
}

void find_idle_planes(const Evidence& evidence, Findings& findings) {
  std::optional<Finding> worst;
  for (std::size_t index = 0; index < evidence.result.jobs.size(); ++index) {
    if (std::optional<Finding> own = idle_planes_in(evidence, index);
        own && (!worst || own->cost > worst->cost))
      worst = std::move(own);
  }
  if (worst) findings.push_back(std::move(*worst));
}

void find_straggler(const Evidence& evidence, Findings& findings) {
  std::optional<Finding> worst;
  for (std::size_t index = 0; index < evidence.result.jobs.size(); ++index) {
    const std::optional<StepResult>& step = evidence.result.jobs[index].step;
    if (!step) continue;
    std::vector<Time> times;
    for (const PlacedRank* rank : evidence.ranks[index]) times.push_back(rank->computing);
    const Time slowest = times[step->slowest_rank];
    std::ranges::sort(times);
    const Time usual = times[(times.size() - 1) / 2];
    const Time cost = slowest - usual;
    if (cost < usual / 10 || cost < evidence.job_time(index) / 20 || (worst && cost <= worst->cost)) continue;
    const Job& job = evidence.experiment.jobs[index];
    worst = {"straggler",
             fmt::format("In {}, rank {} ({}) computed for {}, and the median rank for {}. The others "
                         "waited for it, which no setting of the fabric changes.",
                         evidence.job_name(index), step->slowest_rank,
                         evidence.topology.name_of(job.hosts[step->slowest_rank]), approximate_time(slowest),
                         approximate_time(usual)),
             cost};
    // Ranks that end their compute together also send together, which matters unless compute is most of the
    // time.
    Advice steadier{{}, evidence.is_plain_run() && step->exposed < step->time / 10};
    for (const std::string& setting : job.settings.pattern->without_stragglers)
      steadier.settings.push_back(job_key(job, setting));
    if (!steadier.settings.empty()) worst->advice = {steadier};
  }
  if (worst) findings.push_back(std::move(*worst));
}

}  // namespace sluice
