// Findings about the hosts: their controllers and their compute.
#include <fmt/format.h>

#include "core/quantity.hpp"
#include "testbed/report/evidence.hpp"

namespace sluice {
namespace {

constexpr double kIdleEnough = 0.8;

/// Of the time in which the host had data waiting.
double busiest_share(const Evidence& evidence, std::size_t job, HostId host, Time waiting) {
  Time busiest{};
  bool takes_any_path = false;
  for (const TracedFlow& flow : evidence.flows()) {
    if (flow.job != job || flow.from != host) continue;
    for (const LinkEnd end : flow.path) busiest = later(busiest, evidence.busy(end) + evidence.paused(end));
    takes_any_path |= !flow.is_hashed;
  }
  for (const Link& link : evidence.topology.links()) {
    if (takes_any_path && !evidence.topology.is_host(std::min(link.ends[0].node, link.ends[1].node)))
      busiest = std::max({busiest, evidence.busy(link.ends[0]), evidence.busy(link.ends[1])});
  }
  return to_seconds(busiest) / to_seconds(later(waiting, Time{1}));
}

std::optional<Finding> underuse_in(const Evidence& evidence, std::size_t index) {
  const JobResult& result = evidence.result.jobs[index];
  const Time lost = result.gap ? result.gap->rate_limited : result.most_throttled;
  if (lost < evidence.job_time(index) / 10) return std::nullopt;
  const Job& job = evidence.experiment.jobs[index];
  const Rank rank = result.most_throttled_rank;
  const DelayLedger::Delays delays =
      evidence.fabric.host(job.hosts[rank]).delays(job, evidence.result.duration);
  const double share = busiest_share(evidence, index, job.hosts[rank], delays.waiting);
  if (share > kIdleEnough) return std::nullopt;

  const NicSettings& nic = job.nics[rank]->settings;
  const Rate rate = evidence.port({job.hosts[rank], 0}).rate();
  const Bytes bdp = rate.bytes_in(job.timers.base_rtt);
  const bool is_window = nic.window && (*nic.window < bdp || nic.cc_name() == "none");
  std::vector<std::string> advice;
  // These two take many milliseconds to get back to their rate.
  if (nic.cc_name() == "dcqcn" || nic.cc_name() == "timely") advice = {job_key(job, "nic.cc=nscc")};
  if (is_window) advice = {job_key(job, "nic.window=" + size_setting(2 * std::max(bdp, nic.window.value())))};
  return Finding{"cc-underuse",
                 fmt::format("In {}, {} held host{} back for {}, while no link on its way was busy for more "
                             "than {:.0f}% of the time.",
                             evidence.job_name(index), is_window ? "nic.window" : nic.cc_name(),
                             job.hosts[rank], approximate_time(delays.throttled()), 100 * share),
                 earlier(lost, scaled(delays.waiting, 1 - share)), advice};
}

void add_idle_controllers(const Evidence& evidence, Findings& findings) {
  std::set<std::string> names;
  for (std::size_t index = 0; index < evidence.result.jobs.size(); ++index) {
    const JobResult& result = evidence.result.jobs[index];
    const std::string name = evidence.experiment.jobs[index].nics.front()->settings.cc_name();
    if (name == "none" || result.fabric_bytes == 0) continue;
    if (result.most_throttled > evidence.job_time(index) / 1000) return;
    names.insert(name);
  }
  const Totals& totals = evidence.result.totals;
  if (names.empty() || totals.nics.cnps_handled > 0 ||
      std::ranges::count(findings, "pfc-before-ecn", &Finding::kind) > 0)
    return;
  const Bytes peak = totals.queue_peak.value_or(0);
  const bool has_queued = peak > 16 * evidence.experiment.largest_frame && totals.ecn_marks == 0;
  findings.push_back({"cc-never-acted",
                      fmt::format("Congestion control ({}) never slowed a sender, so this run says nothing "
                                  "about it. The deepest queue was {}, with {} ECN marks.{}",
                                  fmt::join(names, ", "), approximate_size(peak), totals.ecn_marks,
                                  has_queued ? "" : " To see it act, add a job that competes for a link."),
                      {},
                      has_queued ? std::vector{"switch.ecn.kmin=" + size_setting(peak / 8),
                                               "switch.ecn.kmax=" + size_setting(peak / 2)}
                                 : std::vector<std::string>{}});
}

}  // namespace

void find_controller_faults(const Evidence& evidence, Findings& findings) {
  std::optional<Finding> worst;
  for (std::size_t index = 0; index < evidence.result.jobs.size(); ++index) {
    if (std::optional<Finding> own = underuse_in(evidence, index); own && (!worst || own->cost > worst->cost))
      worst = std::move(own);
  }
  if (worst) findings.push_back(std::move(*worst));
  if (evidence.result.status == Status::kCompleted) add_idle_controllers(evidence, findings);
}

void find_straggler(const Evidence& evidence, Findings& findings) {
  std::optional<Finding> worst;
  for (std::size_t index = 0; index < evidence.result.jobs.size(); ++index) {
    const std::optional<StepResult>& step = evidence.result.jobs[index].step;
    if (!step) continue;
    std::vector<Time> times;
    for (const RankRunner* rank : evidence.fabric.ranks_of(index)) times.push_back(rank->record().computing);
    const Time slowest = times[step->slowest_rank];
    std::ranges::sort(times);
    const Time usual = times[(times.size() - 1) / 2];
    const Time cost = slowest - usual;
    if (cost < usual / 10 || cost < evidence.job_time(index) / 20 || (worst && cost <= worst->cost)) continue;
    const Job& job = evidence.experiment.jobs[index];
    worst = {"straggler",
             fmt::format("In {}, rank {} (host{}) computed for {}, and the median rank for {}. The others "
                         "waited for it, which no setting of the fabric changes.",
                         evidence.job_name(index), step->slowest_rank, job.hosts[step->slowest_rank],
                         approximate_time(slowest), approximate_time(usual)),
             cost,
             job.settings.pattern == "training"
                 ? std::vector{job_key(job, "straggler_slowdown=1"), job_key(job, "jitter=0")}
                 : std::vector<std::string>{}};
  }
  if (worst) findings.push_back(std::move(*worst));
}

}  // namespace sluice
