#include "engine/verbs/verbs_run.hpp"

#include <fmt/format.h>

#include "analysis/explanations.hpp"
#include "traffic-gen/verbs/verbs_host.hpp"

namespace sluice {
namespace {

/// Hardware counters that mean what one of an emulated NIC's does, in mlx5 and in rxe.
constexpr std::array<std::pair<const char*, std::string_view>, 6> kLikeCounters{{
    {"np_cnp_sent", "cnps"},
    {"rp_cnp_handled", "cnps_handled"},
    {"np_ecn_marked_roce_packets", "marked_received"},
    {"duplicate_request", "duplicates"},
    {"local_ack_timeout_err", "timeouts"},
    {"out_of_seq_request", "out_of_order"},
}};

GidWish gid_wish(const Experiment& experiment, const VerbsRunOptions& options) {
  std::optional<GidWish> wish;
  for (const Job& job : experiment.jobs) {
    const auto place = std::ranges::find(job.hosts, options.host);
    if (place == job.hosts.end()) continue;
    for (const auto& nic : job.nics) {
      const Encapsulation wanted = nic->settings.encapsulation();
      if (wish && wish->ipv6 != wanted.ipv6)
        throw InputError("a real NIC and its peers must have the same nic.ip in every job");
      if (!wish)
        wish = {wanted.ipv6,
                job.nics[static_cast<std::size_t>(place - job.hosts.begin())]->settings.vlan,
                {},
                options.gid_index};
    }
  }
  if (const auto port = experiment.ports.find(options.host); port != experiment.ports.end()) {
    if (wish.value().ipv6 ? port->second.ipv6.has_value() : port->second.ip.has_value())
      wish->address = gid_of(port->second.address(), wish->ipv6);
  }
  return wish.value();
}

class VerbsRun {
 public:
  VerbsRun(const Experiment& experiment, const VerbsRunOptions& options)
      : experiment_(experiment),
        options_(options),
        port_(options.device),
        gid_(choose_gid(port_.gids(), gid_wish(experiment, options))),
        host_(port_, experiment.jobs, {options.host, gid_, experiment.verbs, experiment.live.timeout_floor}) {
  }

  RunResult run(Rendezvous& rendezvous) {
    options_.inform(fmt::format("host{} is {}, whose {}; waiting for the other ranks", options_.host,
                                port_.name(), gid_.describe()));
    const PeerInfos peer_infos = rendezvous.exchange({{options_.host, host_.info()}});
    host_.connect(peer_infos);
    const RdmaPort::Counters before = port_.hardware_counters();
    rendezvous.announce(Rendezvous::Round::kReady);
    rendezvous.wait_for(Rendezvous::Round::kReady);
    Outcome outcome{};
    try {
      outcome = poll_to_the_end(rendezvous, peer_infos);
    } catch (const RunError& error) {
      outcome = {Status::kFailed, error.what(), now()};
    }
    return measure(outcome, before);
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] Time now() const { return Clock::now() - start_; }

  Outcome poll_to_the_end(Rendezvous& rendezvous, const PeerInfos& peer_infos) {
    // Waking up takes microseconds, so it sleeps only when completions are far apart anyway.
    constexpr Time kLongestSpin = 1ms;
    constexpr Time kJudgingPeriod = 20ms;
    RunMonitor monitor(experiment_, {experiment_.live.timeout_floor, true, {options_.host}, &peer_infos});
    start_ = Clock::now();
    for (Time judged{}, worked{};;) {
      const Time time = now();
      if (host_.poll(time)) {
        worked = time;
      } else if (time - worked > kLongestSpin) {
        host_.sleep(time, kJudgingPeriod);
      }
      if (time - judged < kJudgingPeriod) continue;
      judged = time;
      const std::optional<Outcome> outcome = monitor.judge(time, snapshot());
      // Until all have finished, a peer may still need credits.
      const bool is_done = outcome && outcome->status == Status::kCompleted;
      if (is_done) rendezvous.announce(Rendezvous::Round::kFinished);
      if (outcome && (!is_done || rendezvous.is_past(Rendezvous::Round::kFinished))) return *outcome;
      if (!options_.observer({time, monitor.share_done()})) return RunMonitor::interrupted(time);
    }
  }

  template <class Visit>
  void for_each_rank(Visit visit) const {
    for (std::size_t index = 0; index < experiment_.jobs.size(); ++index) {
      const std::vector<const RankRunner*> ranks = host_.ranks_of(experiment_.jobs[index]);
      for (Rank rank = 0; rank < ranks.size(); ++rank) {
        if (ranks[rank] != nullptr) visit(index, experiment_.jobs[index], rank, *ranks[rank]);
      }
    }
  }

  [[nodiscard]] ProgressSnapshot snapshot() const {
    ProgressSnapshot result;
    result.jobs.resize(experiment_.jobs.size());
    result.delivered = host_.bytes_delivered();
    result.progress = host_.bytes_delivered() + host_.bytes_acknowledged();
    for_each_rank(std::bind_front(&ProgressSnapshot::add_rank, &result));
    return result;
  }

  [[nodiscard]] RunResult measure(const Outcome& outcome, const RdmaPort::Counters& before) const {
    RunResult result;
    result.variant = experiment_.variant;
    result.seed = experiment_.seed;
    result.status = outcome.status;
    result.reason = outcome.reason;
    PathModel paths(experiment_);
    for_each_rank([&](std::size_t /*index*/, const Job& job, Rank rank, const RankRunner& runner) {
      add_job(result, job, host_.ranks_of(job), paths, outcome.stopped_at);
      if (!runner.finished_at()) result.waiting.push_back(describe_rank(job, rank, runner));
    });

    VerbsResult verbs{
        port_.name(), gid_.address(), port_.hardware_counters(), {"bytes_delivered", "bytes_acknowledged"}};
    for (auto& [name, value] : verbs.hardware_counters) value -= before.contains(name) ? before.at(name) : 0;
    NicCounters& totals = result.totals.nics;
    totals.bytes_delivered = host_.bytes_delivered();
    totals.bytes_acknowledged = host_.bytes_acknowledged();
    for (const auto& [theirs, ours] : kLikeCounters) {
      if (!verbs.hardware_counters.contains(theirs)) continue;
      totals.*std::ranges::find(kNicCounterFields, ours, &NicCounterField::name)->member =
          verbs.hardware_counters[theirs];
      verbs.known_totals.emplace(ours);
    }
    result.hosts[options_.host] = totals;
    result.verbs = std::move(verbs);
    return result;
  }

  const Experiment& experiment_;
  const VerbsRunOptions& options_;
  RdmaPort port_;
  Gid gid_;
  VerbsHost host_;
  Clock::time_point start_;
};

}  // namespace

RunResult run_on_verbs(const Experiment& experiment, const VerbsRunOptions& options, Rendezvous& rendezvous) {
  return VerbsRun(experiment, options).run(rendezvous);
}

}  // namespace sluice
