#include "engine/verbs/verbs_engine.hpp"

#include <fmt/format.h>

#include "engine/run_monitor.hpp"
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

GidWish gid_wish(const Experiment& experiment, const VerbsEngine::Options& options) {
  std::optional<GidWish> wish;
  for (const Job& job : experiment.jobs) {
    const auto place = std::ranges::find(job.hosts, options.host);
    if (job.has_streams())
      throw InputError("an RDMA NIC cannot send a stream; run it on DPDK, without --verbs");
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
  VerbsRun(const Experiment& experiment, const VerbsEngine::Options& options, Observer& observer)
      : experiment_(experiment),
        options_(options),
        observer_(observer),
        port_(options.device),
        gid_(choose_gid(port_.gids(), gid_wish(experiment, options))),
        host_(port_, experiment.jobs, {options.host, gid_, experiment.verbs, experiment.live.timeout_floor}) {
  }

  RunRecord run(Rendezvous& rendezvous) {
    observer_.on_start(experiment_);
    observer_.inform(fmt::format("host{} is {}, whose {}; waiting for the other ranks", options_.host,
                                 port_.name(), gid_.describe()));
    const PeerInfos peer_infos = rendezvous.exchange({{options_.host, host_.info()}});
    host_.connect(peer_infos, [&] {
      if (rendezvous.has_failed()) throw RunError(rendezvous.failure());
      if (observer_.wants_to_stop()) throw RunError(Outcome::kBySignal);
    });
    const RdmaPort::Counters before = port_.hardware_counters();
    rendezvous.announce(Rendezvous::Round::kReady);
    rendezvous.wait_for(Rendezvous::Round::kReady);
    Outcome outcome{};
    try {
      outcome = poll_to_the_end(rendezvous);
    } catch (const RunError& error) {
      outcome = {Status::kFailed, error.what(), now()};
    }
    return take_record(outcome, before);
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] Time now() const { return Clock::now() - start_; }

  Outcome poll_to_the_end(Rendezvous& rendezvous) {
    // Waking up takes microseconds, so it sleeps only when completions are far apart anyway.
    constexpr Time kLongestSpin = 1ms;
    constexpr Time kJudgingPeriod = 20ms;
    RunMonitor monitor(experiment_, {.on_real_ports = true,
                                     .hosts = {options_.host},
                                     .has_rendezvous = true,
                                     .shortest_timeout = experiment_.live.timeout_floor});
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
      observer_.on_progress({time, monitor.share_done()});
      if (observer_.wants_to_stop() || rendezvous.has_failed()) return Outcome::interrupted(time);
    }
  }

  [[nodiscard]] std::uint32_t index_of(const Job& job) const {
    return static_cast<std::uint32_t>(&job - experiment_.jobs.data());
  }

  ProgressSnapshot snapshot() {
    ProgressSnapshot result;
    result.jobs.resize(experiment_.jobs.size());
    result.delivered = host_.bytes_delivered();
    result.progress = host_.bytes_delivered() + host_.bytes_acknowledged();
    host_.for_each_rank([&](const Job& job, Rank rank, const RankRunner& runner) {
      const bool has_failed = runner.record().unreachable_peer.has_value();
      result.jobs[index_of(job)] = {runner.record().finished_at.has_value(), has_failed};
      result.has_timer |= runner.next_due() != kNever;
      result.progress += runner.steps_finished();
      if (has_failed && result.failure.empty())
        result.failure = describe_failure(experiment_.topology, job, rank, runner);
    });
    return result;
  }

  RunRecord take_record(const Outcome& outcome, const RdmaPort::Counters& before) {
    HostRecord host{
        {.bytes_acknowledged = host_.bytes_acknowledged(), .bytes_delivered = host_.bytes_delivered()}};
    host_.for_each_rank([&](const Job& job, Rank rank, RankRunner& runner) {
      host.ranks.push_back({runner.take_record(), {index_of(job), rank}});
    });

    VerbsRecord verbs{
        port_.name(), gid_.address(), port_.hardware_counters(), {"bytes_delivered", "bytes_acknowledged"}};
    for (auto& [name, value] : verbs.hardware_counters) value -= before.contains(name) ? before.at(name) : 0;
    for (const auto& [theirs, ours] : kLikeCounters) {
      if (!verbs.hardware_counters.contains(theirs)) continue;
      host.counters.*std::ranges::find(kNicCounterFields, ours, &NicCounterField::name)->member =
          verbs.hardware_counters[theirs];
      verbs.known_totals.emplace(ours);
    }

    RunRecord record{.outcome = outcome, .verbs = std::move(verbs)};
    record.nodes.resize(experiment_.topology.node_count());
    record.nodes[options_.host] = {.as_host = std::move(host)};
    return record;
  }

  const Experiment& experiment_;
  const VerbsEngine::Options& options_;
  Observer& observer_;
  RdmaPort port_;
  Gid gid_;
  VerbsHost host_;
  Clock::time_point start_;
};

}  // namespace

RunRecord VerbsEngine::run(const Experiment& experiment, const Recording& /*recording*/, Observer& observer) {
  return run_with_rendezvous(experiment, options_.rendezvous, observer, [&](Rendezvous& rendezvous) {
    return VerbsRun(experiment, options_, observer).run(rendezvous);
  });
}

}  // namespace sluice
