#include "engine/run_monitor.hpp"

#include <fmt/format.h>

#include "core/quantity.hpp"

namespace sluice {
namespace {

constexpr Time kGrid = 100us;

/// Longer than any sender's retries, so that a failing queue pair is reported as that.
Time automatic_stall_timeout(const Experiment& experiment, const FabricOptions& options) {
  // Time for someone to start the other processes; or else over that between two jumbo frames at the slowest
  // pace.
  Time longest = options.on_real_ports ? 60s : 1s;
  for (const Job& job : experiment.jobs) {
    for (Rank rank = 0; rank < job.hosts.size(); ++rank) {
      const Time timeout = std::max(timers_for(*job.nics[rank], job.paths->worst,
                                               {.loses = false, .slowdown = job.paths->most_slowdown})
                                        .timeout,
                                    options.shortest_timeout);
      constexpr int kMrcBackOff = 64;
      const int attempts =
          job.nics[rank]->settings.retry_limit + 3 + (job.nics[rank]->settings.is_mrc() ? kMrcBackOff : 0);
      longest = std::max({longest, std::min(timeout, kNever / 4 / attempts) * attempts, 2 * job.longest_rtt});
    }
  }
  // A storm that ends, or a watchdog that has yet to act, is no stall.
  Time hold_up{};
  for (const LinkEvent& event : experiment.events) {
    if (event.change.storm) hold_up = later(hold_up, event.at);
  }
  for (const auto& settings : experiment.switches) {
    if (settings && settings->watchdog.acts())
      hold_up = later(hold_up, 2 * (settings->watchdog.detect + settings->watchdog.restore));
  }
  return longest + hold_up;
}

/// The rank has given up on a peer.
std::string failure_of(const Job& job, Rank rank, const RankRunner& runner) {
  return fmt::format("in job {}, the queue pair from host{} to host{} failed: {}", Value{job.name}.literal(),
                     job.hosts[rank], job.hosts[runner.unreachable_peer().value()],
                     runner.failure() == Failure::kRefused
                         ? "its WRITE was refused"
                         : fmt::format("no ACK after {} retries", job.nics[rank]->settings.retry_limit));
}

}  // namespace

RunMonitor::RunMonitor(const Experiment& experiment, const FabricOptions& options)
    : topology_(experiment.topology),
      limit_(experiment.run.limit.value_or(kNever / 2)),
      stall_timeout_(experiment.run.stall_timeout.value_or(automatic_stall_timeout(experiment, options))) {
  for (const Job& job : experiment.jobs) {
    const std::size_t here = options.ranks_here(job);
    has_ranks_ |= here > 0;
    if (here > 0 && here < job.hosts.size() && options.peer_infos == nullptr)
      linger_ = 3 * options.shortest_timeout;
    total_bytes_ += static_cast<double>(job.workload->total_bytes()) * static_cast<double>(here) /
                    static_cast<double>(job.hosts.size());
  }
}

Time RunMonitor::next_judgement(Time time) const { return std::min((time / kGrid + 1) * kGrid, limit_); }

void ProgressSnapshot::take(const Fabric& fabric, std::span<const NodeId> nodes, Time now) {
  const Experiment& experiment = fabric.experiment();
  if (!history_) start_history(fabric, nodes);
  has_timer = false;
  delivered = progress = 0;
  blockages.clear();
  for (std::size_t place = 0; place < nodes.size(); ++place) {
    const NodeId node = nodes[place];
    if (!experiment.topology.is_host(node)) {
      if (!fabric.options().on_real_ports) find_blockages(fabric, node, now, blockages);
      continue;
    }
    // Retransmissions and pause refreshes are not progress.
    const Host& host = fabric.host(node);
    delivered += host.bytes_delivered();
    progress += host.bytes_delivered() + host.counters().bytes_acknowledged + host.tally().steps_finished;
    has_timer |= host.tally().timers > 0;
    add_ends(fabric, node, place);
  }
  jobs = history_->jobs;
  failure = history_->failure;
}

void ProgressSnapshot::start_history(const Fabric& fabric, std::span<const NodeId> nodes) {
  history_ = std::make_shared<History>();
  history_->jobs.resize(fabric.experiment().jobs.size());
  history_->ranks_left.resize(history_->jobs.size());
  history_->ends_seen.resize(nodes.size());
  for (const NodeId node : nodes) {
    if (!fabric.experiment().topology.is_host(node)) continue;
    for (const auto& membership : fabric.ranks_on(node)) {
      history_->jobs[membership.job].finished = false;
      ++history_->ranks_left[membership.job];
    }
  }
}

void ProgressSnapshot::add_ends(const Fabric& fabric, HostId host, std::size_t place) {
  History& history = *history_;
  const std::vector<RankTally::End>& ends = fabric.host(host).tally().ends;
  for (std::size_t& seen = history.ends_seen[place]; seen < ends.size(); ++seen) {
    const auto [job, rank] = fabric.ranks_on(host)[ends[seen].place];
    if (!ends[seen].has_failed) {
      history.jobs[job].finished = --history.ranks_left[job] == 0;
      continue;
    }
    history.jobs[job].failed = true;
    // The first by place and not by time, so that the reason does not depend on how the nodes are divided.
    const std::pair<std::size_t, std::size_t> failed{place, ends[seen].place};
    if (failed > history.first_failed) continue;
    history.first_failed = failed;
    history.failure = failure_of(fabric.experiment().jobs[job], rank, *fabric.ranks_of(job)[rank]);
  }
}

void ProgressSnapshot::add_rank(std::size_t job_index, const Job& job, Rank rank, const RankRunner& runner) {
  jobs[job_index].finished &= runner.finished_at().has_value();
  has_timer |= runner.next_due() != kNever;
  progress += runner.steps_finished();
  if (!runner.unreachable_peer()) return;
  jobs[job_index].failed = true;
  if (failure.empty()) failure = failure_of(job, rank, runner);
}

void ProgressSnapshot::merge(const ProgressSnapshot& other) {
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    jobs[index].finished &= other.jobs[index].finished;
    jobs[index].failed |= other.jobs[index].failed;
  }
  has_timer |= other.has_timer;
  delivered += other.delivered;
  progress += other.progress;
  if (failure.empty()) failure = other.failure;
  blockages.insert(blockages.end(), other.blockages.begin(), other.blockages.end());
}

std::optional<Outcome> RunMonitor::judge(Time now, const ProgressSnapshot& snapshot, bool is_silent) {
  // A switch on its own has no work to finish.
  if (!has_ranks_) return now >= limit_ ? std::optional(Outcome{Status::kCompleted, "", now}) : std::nullopt;

  share_done_ = std::min(static_cast<double>(snapshot.delivered) / std::max(total_bytes_, 1.0), 1.0);
  if (std::exchange(progress_, snapshot.progress) != snapshot.progress || snapshot.has_timer)
    last_progress_at_ = now;
  const bool is_stuck = is_silent || now - last_progress_at_ >= stall_timeout_;
  while (jobs_over_ < snapshot.jobs.size() &&
         (snapshot.jobs[jobs_over_].finished || snapshot.jobs[jobs_over_].failed))
    ++jobs_over_;
  const bool all_over = jobs_over_ == snapshot.jobs.size();

  if (const std::optional<Deadlock> deadlock = find_deadlock(snapshot.blockages, is_stuck || all_over)) {
    return Outcome{
        Status::kDeadlock,
        fmt::format("in priority {}, each of the ports {} waits for the next, and the last for the first",
                    deadlock->priority, fmt::join(deadlock->port_names(topology_), ", ")),
        now, deadlock};
  }
  if (!snapshot.failure.empty() && (all_over || is_stuck || now >= limit_)) {
    return Outcome{Status::kFailed, snapshot.failure, now};
  }
  if (all_over && now < limit_ && now - last_progress_at_ < linger_) return std::nullopt;
  if (all_over) return Outcome{Status::kCompleted, "", now};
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
