#include "engine/flow/collectives/rehearsal.hpp"

#include "engine/flow/carrier.hpp"
#include "engine/flow/rates/fingerprint.hpp"
#include "model/ideal/path_model.hpp"
#include "traffic-gen/lowering/collective_forecast.hpp"

namespace sluice::flow {
namespace {

class Watcher final : public Carrier::Delegate {
 public:
  Watcher(Stopwatch& stopwatch, std::uint32_t stripes, const Mirror* mirror)
      : stopwatch_(stopwatch), stripes_(stripes), mirror_(mirror) {}

  std::pair<Rank, Rank> deliver(Rank from, const OutgoingMessage& message, Time now) override {
    const auto ends =
        mirror_ != nullptr ? mirror_->reflect(from, message.id.peer) : std::pair(from, message.id.peer);
    stopwatch_.add(pair_key(ends.second, message.id.channel / stripes_),
                   static_cast<double>(message.size) * message.link_share, now);
    return ends;
  }

 private:
  Stopwatch& stopwatch_;
  std::uint32_t stripes_;
  const Mirror* mirror_;
};

constexpr double kOnEachConnection = 32;  // messages

/// Of so many messages, the share that shows their pace.
double enough_of(double messages, double connections, double on_each = kOnEachConnection) {
  constexpr double kInAnyCase = 8000;
  const double share = std::max(on_each * connections, kInAnyCase) / std::max(messages, 1.0);
  return share < 0.6 ? share : 1;
}

/// It takes its turns on the proxy thread for its copies too.
class WithCopies final : public Schedule {
 public:
  WithCopies(std::shared_ptr<Schedule> inner, std::int64_t copies)
      : inner_(std::move(inner)), copies_(copies) {}

  std::optional<Step> next() override {
    std::optional<Step> step = inner_->next();
    if (!step) return step;
    step->on_proxy *= copies_;
    if (step->inner) step->inner = std::make_shared<WithCopies>(std::move(step->inner), copies_);
    return step;
  }
  [[nodiscard]] std::size_t lookahead() const override { return inner_->lookahead(); }

 private:
  std::shared_ptr<Schedule> inner_;
  std::int64_t copies_;
};

/// Channels that join the same ranks keep in step, so one can stand for several.
struct ChannelSample {
  std::vector<std::size_t> channels;
  std::int64_t copies = 1;
};

ChannelSample sample_channels(const Loads& loads, double on_each) {
  constexpr double kMostMessages = 50'000;
  const double messages = loads.messages() * enough_of(loads.messages(), loads.connections(), on_each);
  std::map<std::uint64_t, std::vector<std::size_t>> alike;
  for (std::size_t channel = 0; channel < loads.by_channel().size(); ++channel) {
    std::uint64_t shape = 0;
    for (const Loads::Load& load : loads.by_channel()[channel])
      shape += fingerprint(load.from, load.to, load.count);
    alike[shape].push_back(channel);
  }
  ChannelSample sample;
  const auto can_halve = [&](const auto& each) { return std::ssize(each.second) % (2 * sample.copies) == 0; };
  while (messages > kMostMessages * static_cast<double>(sample.copies) &&
         std::ranges::all_of(alike, can_halve))
    sample.copies *= 2;
  for (const auto& each : alike)
    sample.channels.insert(sample.channels.end(), each.second.begin(),
                           each.second.begin() + std::ssize(each.second) / sample.copies);
  std::ranges::sort(sample.channels);
  return sample;
}

/// A tree needs four for a server with two children and a parent.
std::int64_t servers_of(const Bulk& bulk, const Loads& loads) {
  constexpr double kConnections = 1024;
  const std::int64_t servers = bulk.group().servers;
  const auto enough = static_cast<std::int64_t>(kConnections * static_cast<double>(servers) /
                                                std::max(loads.connections(), 1.0));
  return std::min(servers, std::max<std::int64_t>(enough, 4));
}

RankGroup in_first_servers(const RankGroup& whole, std::int64_t servers) {
  RankGroup part{{}, whole.per_server, 1, {}, whole.gpus_per_server, servers};
  std::set<HostId> taken;
  for (std::size_t member = 0; member < whole.ranks.size(); ++member) {
    const HostId server = whole.hosts[member] / whole.gpus_per_server;
    if (std::ssize(taken) < servers) taken.insert(server);
    if (!taken.contains(server)) continue;
    part.ranks.push_back(whole.ranks[member]);
    part.hosts.push_back(whole.hosts[member]);
  }
  return part;
}

/// What its first connection carries.
double bytes_on_one(const Loads& loads) {
  const std::vector<Loads::Load>& all = loads.by_channel().front();
  double bytes = 0;
  for (const Loads::Load& load : all) {
    if (load.from == all.front().from && load.to == all.front().to)
      bytes += static_cast<double>(load.size * load.count);
  }
  return bytes;
}

}  // namespace

Rehearsals::Rehearsals(const Experiment& experiment, const Bundles& bundles, Paces& paces)
    : experiment_(experiment), at_best_(experiment, bundles, Router::Links::kAtBest), paces_(paces) {}

/// Most groups of a job are alike, wherever they are.
Timing Rehearsals::of(const Bulk& bulk, const Loads& loads, double at_hosts) {
  const std::uint64_t shape = shape_of(bulk, loads, at_hosts);
  if (const auto known = known_.find(shape); known != known_.end()) return known->second;
  if (bulk.is_message()) return known_[shape] = of_message(bulk, loads);
  constexpr double kFewConnections = 256;
  const bool is_mirrored = bulk.collective().call().operation == Operation::kAllToAll &&
                           loads.connections() > kFewConnections && Mirror::fits(bulk.group());
  return known_[shape] = is_mirrored ? of_all_to_all(bulk) : of_collective(bulk, loads);
}

std::uint64_t Rehearsals::shape_of(const Bulk& bulk, const Loads& loads, double at_hosts) const {
  const Job& job = experiment_.jobs[bulk.job];
  std::uint64_t shape = fingerprint(bulk.job, std::llround(at_hosts));
  if (!bulk.is_message()) {
    const CollectiveCall& call = bulk.collective().call();
    shape += fingerprint(call.operation, call.size, call.takes.value_or(Time{}).count(),
                         bulk.group().ranks.size());
  }
  const auto rate_at = [&](Rank rank) { return experiment_.top_rate({job.hosts[rank], 0}).in_bps(); };
  loads.for_each([&](const Loads::Load& load) {
    shape += fingerprint(load.size, load.count);
    if (experiment_.servers.joins(job.hosts[load.from], job.hosts[load.to])) return;
    const NicRoutes::Ends nics = job.nics_of({load.from, load.to}, 0).first;
    shape +=
        fingerprint(load.size, job.paths->between(job.hosts[nics.from], job.hosts[nics.to]).cables.count(),
                    rate_at(nics.from), rate_at(nics.to), nics.from != load.from, nics.to != load.to,
                    job.nics[nics.from].get());
  });
  return shape;
}

Timing Rehearsals::of_message(const Bulk& bulk, const Loads& loads) {
  const Program::Op& op = bulk.op;
  Roles roles;
  for (const auto& [rank, peer] : {std::pair(op.rank, op.peer), std::pair(op.peer, op.rank)}) {
    const Step whole{.kind = rank == op.rank ? Step::Kind::kSend : Step::Kind::kReceive,
                     .message = {peer, bulk.program.message_channel},
                     .size = op.amount};
    roles.schedules.emplace_back(
        rank, bulk.program.slicer()->slices_of(whole, bulk.program.hosts[rank], bulk.program.hosts[peer]));
  }
  return run(bulk.job, std::move(roles), loads, 1, enough_of(loads.messages(), loads.connections()));
}

/// Under NCCL, a few servers keep the same pace as many. More only make a ring longer, and a tree deeper.
Timing Rehearsals::of_collective(const Bulk& bulk, const Loads& loads) {
  const Job& job = experiment_.jobs[bulk.job];
  const Collective& whole = bulk.collective();
  PathModel paths(experiment_);
  const CostModel cost = [&](Rank from, Rank to, Bytes size) { return paths.cost(job, from, to, size); };

  const RankGroup few = in_first_servers(bulk.group(), servers_of(bulk, loads));
  const std::optional<Collective> part =
      few.servers < bulk.group().servers ? whole.among(few, *bulk.program.lowering) : std::nullopt;
  Timing timing{};
  if (part) {
    const Loads fewer(*part, bulk.group().first_channel, bulk.program, experiment_.servers);
    timing = of_part(bulk, *part, fewer);
    timing.streaming *= bytes_on_one(loads) / bytes_on_one(fewer);
    timing.fill += picoseconds_in(later(whole.fill_time(cost) - part->fill_time(cost), {}));
    timing.is_exact = false;
  } else {
    timing = of_part(bulk, whole, loads);
    if (timing.is_exact) return timing;
  }
  // A few rounds may have missed the longest hops of a ring.
  LinkLoads unused(job.hosts.size());
  std::vector<Time> ends(whole.ranks().size());
  CollectiveForecast(whole, cost, unused, 1).pass(ends);
  timing.streaming = std::max(timing.streaming, picoseconds_in(std::ranges::max(ends)) - timing.fill);
  return timing;
}

/// What an uneven one costs besides is a matter of the links, which the network sees to.
Timing Rehearsals::of_all_to_all(const Bulk& bulk) {
  const Bytes unit = kElementSize * std::ssize(bulk.group().ranks);
  const Collective even({Operation::kAllToAll, divide_up(bulk.collective().call().size, unit) * unit},
                        bulk.group(), *bulk.program.lowering);
  const Mirror mirror(bulk.group());
  Loads loads(even, bulk.group().first_channel, bulk.program, experiment_.servers);
  loads.keep_those_to(mirror.ranks());
  return of_part(bulk, even, std::move(loads), &mirror);
}

Timing Rehearsals::of_part(const Bulk& bulk, const Collective& collective, Loads loads,
                           const Mirror* mirror) {
  // An all-to-all has only two messages in flight on a connection, so a few on each already show its pace.
  constexpr double kInAll = 16'000;
  const double on_each = mirror != nullptr ? std::clamp(kInAll / loads.connections(), 8.0, kOnEachConnection)
                                           : kOnEachConnection;
  const ChannelSample sample = sample_channels(loads, on_each);
  loads.keep_only(sample.channels);
  const auto roles = [&](bool only_last_lap) {
    Roles all{{}, sample.copies, mirror};
    for (Member member = 0; const Rank rank : mirror != nullptr ? mirror->ranks() : collective.ranks()) {
      const RankContext context{collective.ranks(), member++, bulk.group().first_channel, 0, only_last_lap};
      all.schedules.emplace_back(
          rank, write_steps(std::ssize(sample.channels), Schedule::kAllAtOnce,
                            [&, context](std::int64_t index, StepWriter& steps) {
                              const std::size_t plan = sample.channels[static_cast<std::size_t>(index)];
                              RankContext own = context;
                              own.channel += collective.channel_of(plan);
                              std::shared_ptr<Schedule> schedule = collective.plans()[plan]->schedule(own);
                              steps.nest(sample.copies > 1
                                             ? std::make_shared<WithCopies>(schedule, sample.copies)
                                             : schedule);
                            }));
    }
    return all;
  };
  const double share = enough_of(loads.messages(), loads.connections(), on_each);
  const double last_lap = share < 1 ? collective.plans().front()->last_lap_share() : 0;
  Timing timing = run(bulk.job, roles(false), loads, 1 - last_lap, share);
  if (last_lap == 0) return timing;
  const double in_lap = loads.connections() * static_cast<double>(collective.ranks().size() - 1);
  timing.streaming +=
      run(bulk.job, roles(true), loads, last_lap, enough_of(in_lap, loads.connections())).streaming;
  return timing;
}

Timing Rehearsals::run(std::uint32_t job, Roles roles, const Loads& loads, double part, double share) {
  Stopwatch stopwatch(share);
  loads.for_each([&](const Loads::Load& load) {
    stopwatch.expect(pair_key(load.to, load.channel), part * static_cast<double>(load.bytes));
  });
  Watcher watcher(stopwatch, experiment_.jobs[job].stripes, roles.mirror);
  Network network(experiment_, at_best_, paces_, Network::Scope::kHostLinks);
  Carrier carrier(experiment_, network, watcher, roles.copies);
  for (auto& role : roles.schedules) carrier.add_rank({job, role.first}, std::move(role.second), {});
  Time now{};
  while (!carrier.has_finished() && !stopwatch.has_seen_enough()) {
    now = carrier.next_due();
    if (now == kNever) throw std::logic_error("a collective cannot end by itself");
    carrier.run_due(now);
    network.settle(now);
  }
  return stopwatch.timing(now);
}

}  // namespace sluice::flow
