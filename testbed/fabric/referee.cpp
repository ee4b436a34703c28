#include "testbed/fabric/referee.hpp"

#include <fmt/format.h>

#include "core/quantity.hpp"

namespace sluice {
namespace {

constexpr Time kGrid = 100us;

/// Longer than any sender's retries, so that a failing queue pair is reported as that.
Time automatic_stall_timeout(const Fabric& fabric) {
  // Time for someone to start the other processes; or else over that between two jumbo frames at the slowest
  // pace.
  Time longest = fabric.options().on_real_ports ? 60s : 1s;
  for (const Job& job : fabric.experiment().jobs) {
    for (Rank rank = 0; rank < job.hosts.size(); ++rank) {
      const Time timeout = std::max(job.timeout_of(rank), fabric.options().shortest_timeout);
      const int attempts = job.nics[rank]->settings.retry_limit + 3;
      longest =
          std::max({longest, std::min(timeout, kNever / 4 / attempts) * attempts, 2 * job.timers.base_rtt});
    }
  }
  return longest;
}

}  // namespace

Referee::Referee(const Fabric& fabric)
    : fabric_(fabric),
      limit_(fabric.experiment().run.limit.value_or(kNever / 2)),
      stall_timeout_(fabric.experiment().run.stall_timeout.value_or(automatic_stall_timeout(fabric))) {
  for (const Job& job : fabric.experiment().jobs) {
    const auto here = std::ranges::count_if(job.hosts, [&](HostId host) { return fabric.runs(host); });
    has_ranks_ |= here > 0;
    if (here > 0 && here < std::ssize(job.hosts)) linger_ = 3 * fabric.options().shortest_timeout;
    total_bytes_ += static_cast<double>(job.pattern->total_bytes()) * static_cast<double>(here) /
                    static_cast<double>(job.hosts.size());
  }
}

Time Referee::next_judgement(Time time) const { return std::min((time / kGrid + 1) * kGrid, limit_); }

Referee::Survey Referee::survey() const {
  Survey survey;
  const std::vector<Job>& jobs = fabric_.experiment().jobs;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    const Job& job = jobs[index];
    bool finished = true;
    bool failed = false;
    for (Rank rank = 0; rank < job.hosts.size(); ++rank) {
      if (fabric_.ranks_of(index)[rank] == nullptr) continue;
      const RankRunner& runner = *fabric_.ranks_of(index)[rank];
      finished &= runner.finished_at().has_value();
      survey.has_timer |= runner.next_due() != kNever;
      survey.steps_finished += runner.steps_finished();
      const std::optional<Rank> peer = runner.unreachable_peer();
      failed |= peer.has_value();
      if (peer && survey.failure.empty()) {
        survey.failure =
            fmt::format("in job {}, the queue pair from host{} to host{} failed: no ACK after {} retries",
                        Value{job.name}.literal(), job.hosts[rank], job.hosts[*peer],
                        job.nics[rank]->settings.retry_limit);
      }
    }
    survey.all_over &= finished || failed;
  }
  return survey;
}

std::optional<Outcome> Referee::judge(Time now, bool is_silent) {
  // A switch on its own has no work to finish.
  if (!has_ranks_) return now >= limit_ ? std::optional(Outcome{Status::kCompleted, "", now}) : std::nullopt;
  const Survey state = survey();
  Bytes delivered = 0;
  Bytes acknowledged = 0;
  for (HostId host = 0; host < fabric_.experiment().topology.host_count(); ++host) {
    delivered += fabric_.host(host).counters().bytes_delivered;
    acknowledged += fabric_.host(host).counters().bytes_acknowledged;
  }
  share_done_ = static_cast<double>(delivered) / std::max(total_bytes_, 1.0);

  // Retransmissions and pause refreshes are not progress.
  const std::int64_t progress = delivered + acknowledged + state.steps_finished;
  if (std::exchange(progress_, progress) != progress || state.has_timer) last_progress_at_ = now;
  const bool is_stuck = is_silent || now - last_progress_at_ >= stall_timeout_;

  if (!state.failure.empty() && (state.all_over || is_stuck || now >= limit_)) {
    return Outcome{Status::kFailed, state.failure, now};
  }
  if (state.all_over && now < limit_ && now - last_progress_at_ < linger_) return std::nullopt;
  if (state.all_over) return Outcome{Status::kCompleted, "", now};
  if (is_stuck) {
    return Outcome{Status::kStalled,
                   fmt::format("no job has made progress since {}", approximate_time(last_progress_at_)),
                   now};
  }
  if (now >= limit_)
    return Outcome{Status::kInterrupted, fmt::format("run.limit of {} was reached", format_time(limit_)),
                   now};
  return std::nullopt;
}

}  // namespace sluice
