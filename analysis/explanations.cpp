#include "analysis/explanations.hpp"

#include <fmt/format.h>

#include "core/quantity.hpp"

namespace sluice {
namespace {

constexpr std::size_t kMostLines = 16;

std::string describe_step(const Job& job, const RankRunner& runner) {
  if (const std::optional<Rank> peer = runner.unreachable_peer()) {
    return fmt::format("gave up on rank {} (host{})", *peer, job.hosts[*peer]);
  }
  const std::optional<RankRunner::Wait> step = runner.waiting_for();
  if (!step && runner.next_due() == kNever) return "waits for the job's other ranks to answer";
  if (!step && runner.started_at()) return "waits for the time of its next step";
  if (!step) return fmt::format("waits for the job's start at {}", format_time(job.settings.start));
  if (step->kind == Step::Kind::kCompute) return "is computing";
  const std::string peer = fmt::format("rank {} (host{})", step->peer, job.hosts[step->peer]);
  if (step->needs_clearance)
    return fmt::format("waits for {} to clear it to send {}", peer, format_size(step->size));
  return step->kind == Step::Kind::kSend
             ? fmt::format("waits for {} to acknowledge {}", peer, format_size(step->size))
             : fmt::format("waits for {} from {}", format_size(step->size), peer);
}

std::string describe_port(const Fabric& fabric, HostId host, Priority priority, Time now) {
  const Topology& topology = fabric.experiment().topology;
  const EgressPort& port = fabric.host(host).ports()[0];
  if (!port.is_up()) return "; its link is down";
  if (!port.is_paused(priority, now)) return "";
  return fmt::format("; {} {} {}", topology.name_of(topology.peer_of({host, 0}).node),
                     port.has_credits() ? "gives no credit for its lane" : "has paused its priority",
                     priority);
}

}  // namespace

std::string describe_rank(const Job& job, Rank rank, const RankRunner& runner) {
  return fmt::format("job {}: rank {} (host{}) {}", Value{job.name}.literal(), rank, job.hosts[rank],
                     describe_step(job, runner));
}

std::vector<std::string> describe_waiting(const Fabric& fabric, Time now) {
  std::vector<std::string> with_cause;
  std::vector<std::string> others;
  const std::vector<Job>& jobs = fabric.experiment().jobs;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const Job& job = jobs[index];
    for (Rank rank = 0; rank < job.hosts.size(); ++rank) {
      if (fabric.ranks_of(index)[rank] == nullptr) continue;
      const RankRunner& runner = *fabric.ranks_of(index)[rank];
      if (runner.finished_at()) continue;
      const std::string port = describe_port(fabric, job.hosts[rank], job.lane(), now);
      (port.empty() && !runner.unreachable_peer() ? others : with_cause)
          .push_back(describe_rank(job, rank, runner) + port);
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
