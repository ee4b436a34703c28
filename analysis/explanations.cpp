#include "analysis/explanations.hpp"

#include <fmt/format.h>

#include "core/quantity.hpp"

namespace sluice {
namespace {

constexpr std::size_t kMostLines = 16;

std::string describe_silence(const Topology& topology, std::span<const HostId> hosts) {
  constexpr std::size_t kMostNamed = 8;
  if (hosts.empty()) return "";
  std::vector<std::string> names;
  for (const HostId host : hosts.first(std::min(hosts.size(), kMostNamed)))
    names.push_back(topology.name_of(host));
  return fmt::format(": {}{} did not", fmt::join(names, ", "),
                     hosts.size() > kMostNamed ? fmt::format(" and {} more", hosts.size() - kMostNamed) : "");
}

std::string describe_step(const Topology& topology, const Job& job, const PlacedRank& rank) {
  if (const std::optional<Rank> peer = rank.unreachable_peer) {
    return fmt::format("gave up on rank {} ({})", *peer, topology.name_of(job.hosts[*peer]));
  }
  const std::optional<PendingStep>& step = rank.oldest_step;
  if (!step && !rank.has_timer)
    return "waits for the job's other ranks to answer" + describe_silence(topology, rank.silent_hosts);
  if (!step && rank.started_at) return "waits for the time of its next step";
  if (!step) return fmt::format("waits for the job's start at {}", format_time(job.settings.start));
  if (step->kind == Step::Kind::kCompute)
    return job.needs.clearances ? "is computing, or copying for NCCL" : "is computing";
  if (step->kind == Step::Kind::kCondensed && step->peer == rank.id.rank) return "is in a collective";
  const std::string peer = fmt::format("rank {} ({})", step->peer, topology.name_of(job.hosts[step->peer]));
  if (step->needs_clearance)
    return fmt::format("waits for {} to clear it to send {}", peer, format_size(step->size));
  return step->kind != Step::Kind::kReceive
             ? fmt::format("waits for {} to acknowledge {}", peer, format_size(step->size))
             : fmt::format("waits for {} from {}", format_size(step->size), peer);
}

std::string describe_port(const Topology& topology, const RunRecord& record, HostId host, Priority priority) {
  if (!record.has_ports(host)) return "";
  const PortRecord& port = record.port({host, 0});
  if (!port.is_up) return "; its link is down";
  if (!port.pauses.is_paused(priority, record.outcome.stopped_at)) return "";
  return fmt::format("; {} {} {}", topology.name_of(topology.peer_of({host, 0}).node),
                     port.has_credits ? "gives no credit for its lane" : "has paused its priority", priority);
}

}  // namespace

std::vector<std::string> describe_waiting(const Experiment& experiment, const RunRecord& record,
                                          const std::vector<JobRanks>& ranks) {
  std::vector<std::string> with_cause;
  std::vector<std::string> others;
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    const Job& job = experiment.jobs[index];
    for (const PlacedRank* rank : ranks[index]) {
      if (rank == nullptr || rank->finished_at) continue;
      const HostId host = job.hosts[rank->id.rank];
      const std::string port = describe_port(experiment.topology, record, host, job.lane());
      (port.empty() && !rank->unreachable_peer ? others : with_cause)
          .push_back(fmt::format("job {}: rank {} ({}) {}{}", Value{job.name}.literal(), rank->id.rank,
                                 experiment.topology.name_of(host),
                                 describe_step(experiment.topology, job, *rank), port));
    }
  }
  std::vector<std::string> lines = std::move(with_cause);
  lines.insert(lines.end(), others.begin(), others.end());
  if (lines.size() > kMostLines + 1) {
    lines[kMostLines] = fmt::format("and {} more ranks", lines.size() - kMostLines);
    lines.resize(kMostLines + 1);
  }
  return lines;
}

std::string describe_lapses(std::int64_t lapses, Time longest_gap) {
  return fmt::format(
      "A pause ran out before it was refreshed, {} time{}; the longest gap between refreshes was {}. A NIC "
      "would have resumed sending. Give the switch a core of its own.",
      lapses, lapses == 1 ? "" : "s", approximate_time(longest_gap));
}

std::string describe_falling_behind(const LiveTiming& timing, bool can_dilate) {
  std::vector<std::string> faults;
  const auto note = [&](double share, double most, const std::string& what) {
    if (share > most)
      faults.push_back(fmt::format("{:.1f}% of {} (at most {:.0f}% may)", 100 * share, what, 100 * most));
  };
  note(timing.lost_share, LiveTiming::kMostLost, "the time was skipped");
  note(timing.late_share, LiveTiming::kMostLate,
       fmt::format("the frames came over {} late", approximate_time(kLateFrame)));
  note(timing.behind_share, LiveTiming::kMostBehind,
       fmt::format("the run lagged the clock by over {}", approximate_time(kBehind)));
  return fmt::format(
      "This machine did not keep up: {}. The figures may show the machine and not the fabric. Try "
      "{}.",
      fmt::join(faults, ", and "),
      can_dilate ? fmt::format("--dilate {}", timing.suggested_dilation)
                 : "lower rates, or a core of its own");
}

}  // namespace sluice
