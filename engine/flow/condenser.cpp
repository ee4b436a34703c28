#include "engine/flow/condenser.hpp"

#include <bit>

#include "model/ideal/path_model.hpp"
#include "traffic-gen/lowering/collective_forecast.hpp"

namespace sluice::flow {
namespace {

const Collective& collective_of(const Program& program, const Program::Op& op) {
  return program.collectives[program.instances[op.link].collective];
}

}  // namespace

Condenser::Condenser(const Experiment& experiment, Network& network, Router& at_best, Paces& paces,
                     Trials& trials)
    : experiment_(experiment), network_(network), at_best_(at_best), paces_(paces), trials_(trials) {
  const double few = getenv("FEW") ? atof(getenv("FEW")) : 0;
  for (const Job& job : experiment.jobs) {
    JobState& state = jobs_.emplace_back();
    if (job.workload->generated_messages() <= few) continue;
    state.program = dynamic_cast<const Program*>(job.workload.get());
    if (state.program != nullptr) state.of_collective.resize(state.program->collectives.size());
  }
}

std::unique_ptr<Schedule> Condenser::schedule(RankId id) const {
  const Job& job = experiment_.jobs[id.job];
  const Program* const program = jobs_[id.job].program;
  if (program == nullptr) return job.workload->schedule(id.rank);
  return program->schedule(id.rank, [&job, program](const Program::Op& op) {
    return op.kind == Step::Kind::kNested ? collective_of(*program, op).plans().front()->is_pipelined()
                                          : !job.settings.clear_to_send;
  });
}

/// By NCCL's channel. Slices take a channel's queue pairs in turn.
std::vector<Condenser::Loads> Condenser::loads_of(const Bulk& bulk) const {
  const Program& program = *jobs_[bulk.job].program;
  const Program::Op& op = program.ops[bulk.op];
  const std::uint32_t qps = program.lowering->qps_per_channel();
  std::vector<Loads> all;
  const auto add = [&](Load load) {
    const std::int64_t used = experiment_.servers.joins(program.hosts[load.from], program.hosts[load.to])
                                  ? 1
                                  : std::min<std::int64_t>(qps, load.count);
    for (std::int64_t qp = 0; qp < used; ++qp) {
      const std::int64_t count = Extent{0, load.count}.part(qp, used).count;
      all.back().push_back({load.from, load.to, load.channel + static_cast<std::uint32_t>(qp), load.size,
                            count, load.size * count});
    }
  };
  // Some plans give the size of their smallest pieces.
  const auto make_exact = [&](Bytes total) {
    for (const Load& load : all.back()) total -= load.bytes;
    for (std::int64_t index = 0; Load & load : all.back())
      load.bytes += Extent{0, total}.part(index++, std::ssize(all.back())).count;
  };
  if (op.kind == Step::Kind::kSend) {
    for (const SendLowering::Part& part :
         program.slicer()->parts_of(op.amount, program.hosts[op.rank], program.hosts[op.peer])) {
      const auto channel = program.message_channel + static_cast<std::uint32_t>(all.size()) * qps;
      all.emplace_back();
      add({op.rank, op.peer, channel, part.size / part.slices, part.slices, 0});
      make_exact(part.size);
    }
    return all;
  }
  const Collective& collective = collective_of(program, op);
  const std::vector<Rank>& ranks = collective.ranks();
  for (const auto& plan : collective.plans()) {
    const std::uint32_t channel =
        program.groups[program.instances[op.link].group].first_channel + collective.channel_of(all.size());
    all.emplace_back();
    plan->for_each_load([&](Member from, Member to, Bytes size, std::int64_t count) {
      add({ranks[static_cast<std::size_t>(from)], ranks[static_cast<std::size_t>(to)], channel, size, count,
           0});
    });
    make_exact(plan->total_bytes());
  }
  return all;
}

void Condenser::add_part(Bulk& bulk, const Loads& loads) {
  const Job& job = experiment_.jobs[bulk.job];
  std::map<QueuePair, Work> works;
  for (const Load& load : loads) {
    bulk.bytes += load.bytes;
    if (experiment_.servers.joins(job.hosts[load.from], job.hosts[load.to])) continue;
    for (std::uint32_t stripe = 0; stripe < job.stripes; ++stripe) {
      const auto [nics, channel] = job.nics_of({load.from, load.to}, load.channel * job.stripes + stripe);
      const Framer framer(job.nics[nics.from]->settings, job.settings.operation);
      const Bytes size =
          stripe_start(load.size, stripe + 1, job.stripes) - stripe_start(load.size, stripe, job.stripes);
      const auto count = static_cast<double>(load.count);
      const double beyond = stripe == 0 ? static_cast<double>(load.bytes - load.size * load.count) : 0;
      Work& work = works[{nics.from, nics.to, channel}];
      work.bytes += count * static_cast<double>(framer.on_wire(size)) + beyond;
      work.frames += count * static_cast<double>(framer.frames(size));
      work.payload += count * static_cast<double>(size) + beyond;
    }
  }
  if (works.empty()) return;
  const Work most =
      std::ranges::max_element(works, {}, [](const auto& each) { return each.second.bytes; })->second;
  std::vector<Leg> legs;
  legs.reserve(works.size());
  // Rounded, so that collectives of other sizes find the same transfer, and what its controllers remember.
  for (const auto& [pair, work] : works)
    legs.push_back({pair, static_cast<float>(std::ceil(4096 * work.bytes / most.bytes) / 4096)});
  bulk.parts.emplace_back(&network_.transfer(bulk.job, legs), most);
}

Condenser::Bulk& Condenser::prepare(std::uint32_t job, OpId op) {
  Bulk& bulk = bulks_.emplace_back(Bulk{job, op});
  const std::vector<Loads> loads = loads_of(bulk);
  for (const Loads& of_channel : loads) add_part(bulk, of_channel);
  const std::optional<Timing> measured = try_in_packets(bulk, loads);
  Timing timing = measured ? *measured : timing_of(bulk, loads);
  if (!timing.is_exact)
    timing.fill +=
        bulk.parts.empty() ? picoseconds_in(experiment_.servers.delay) : bulk.parts.front().first->ack_time;
  const double alone = timing.fill + timing.streaming;
  bulk.ack = experiment_.servers.delay;
  bulk.tail = picoseconds(alone);
  if (bulk.parts.empty()) return bulk;

  const Transfer& first = *bulk.parts.front().first;
  const double at_hosts =
      network_.time_for(bulk.parts, measured ? Network::Scope::kAll : Network::Scope::kHostLinks);
  double tail = std::max(timing.fill, first.round_trip());
  // The links are then the limit, and they are known better than a pace that was measured.
  const bool fills_links = !timing.is_exact && !measured && alone - tail < 1.015 * at_hosts;
  if (!fills_links) tail = std::max(std::min(tail, alone - at_hosts), 0.0);
  for (auto& part : bulk.parts) {
    part.second.limit =
        fills_links ? HUGE_VAL : part.second.bytes / std::max(alone - tail, measured ? at_hosts * 1.001 : 0);
    part.second.is_measured = measured.has_value();
  }
  bulk.tail = picoseconds(tail);
  bulk.ack = picoseconds(first.ack_time);
  return bulk;
}

/// If some NIC hears from two others, or a link between switches has as much to do as the hosts' own.
bool Condenser::may_congest(const Bulk& bulk) const {
  // A receiver that hands out credits holds up even a lone sender's messages.
  if (!bulk.parts.empty() && experiment_.jobs[bulk.job].nics.front()->algorithm->receiver() != nullptr)
    return true;
  std::map<Rank, Rank> sender_to;
  bool is_spread = false;
  for (const auto& part : bulk.parts) {
    is_spread |= part.first->is_spread;
    for (const Leg& leg : part.first->legs) {
      if (sender_to.try_emplace(leg.pair.to, leg.pair.from).first->second != leg.pair.from) return true;
    }
  }
  return network_.time_for(bulk.parts, Network::Scope::kBetweenSwitches) >
         (is_spread ? 0.5 : 1.02) * network_.time_for(bulk.parts, Network::Scope::kHostLinks);
}

/// How its own queue pairs get in each other's way depends on when each has data. So a collective that is
/// small enough runs in packets as a whole, for as long as that can be afforded.
std::optional<Timing> Condenser::try_in_packets(const Bulk& bulk, const std::vector<Loads>& loads) {
  constexpr double kFirstTrial = 2e6;
  constexpr double kAllTrials = 3e6;
  constexpr double kHopsForAMessage = 40;
  constexpr double kOnEachConnection = 12;
  const Job& job = experiment_.jobs[bulk.job];
  const Program& program = *jobs_[bulk.job].program;
  const Program::Op& op = program.ops[bulk.op];
  if (op.kind != Step::Kind::kNested || !experiment_.events.empty() ||
      job.first_qp + job.qp_count() > kLow24Bits || !may_congest(bulk))
    return std::nullopt;

  const Collective& collective = collective_of(program, op);
  Trials::CollectivePlan plan{
      bulk.job, collective, program.groups[program.instances[op.link].group].first_channel, {}, 1, {}};
  const auto [messages, connections] = count(loads);
  double hops = 0;
  for (const auto& [transfer, work] : bulk.parts) {
    for (const Leg& leg : transfer->legs) {
      plan.payloads[leg.pair] += work.payload * leg.share;
      hops += transfer->packet_hops(work.bytes * leg.share);
    }
  }
  const double budget = std::min(kFirstTrial, kAllTrials - spent_);
  // A rehearsal would have had to pay for its messages too.
  const double spared = spent_ == 0 ? std::min(budget / hops, share_to_rehearse(messages, connections)) : 0;
  hops += kHopsForAMessage * messages;
  const double affordable = std::max(budget / hops, spared);
  const double streaming = network_.time_for(bulk.parts, Network::Scope::kAll);
  // DCQCN's first milliseconds say little about the rest.
  const bool settles_slowly = job.nics.front()->algorithm->cnp_interval().has_value();
  const double least = std::max({kOnEachConnection * connections / messages,
                                 40 * bulk.parts.front().first->round_trip() / streaming,
                                 settles_slowly ? std::min(0.2, picoseconds_in(10ms) / streaming) : 0});
  if (affordable < std::min(least, 1.0) ||
      (affordable < 1 && collective.plans().front()->last_lap_share() > 0.1))
    return std::nullopt;
  plan.share = affordable >= 1 ? 1 : std::min(affordable, 0.8);
  plan.expected = picoseconds(plan.share * streaming);
  spent_ += plan.share * hops;
  const Trials::CollectiveResult result = trials_.run(plan);
  // Others' flows would meet those pauses, and only trials of single ports let the audit see that.
  const bool is_alone =
      experiment_.jobs.size() == 1 && program.groups.size() == 1 && program.message_tags == 0;
  return result.paused_share < 0.03 || is_alone ? std::optional(result.timing) : std::nullopt;
}

std::pair<double, double> Condenser::count(const std::vector<Loads>& loads) {
  double messages = 0;
  double connections = 0;
  for (const Loads& of_channel : loads) {
    std::set<std::pair<Rank, Rank>> pairs;
    for (const Load& load : of_channel) {
      messages += static_cast<double>(load.count);
      pairs.emplace(load.from, load.to);
    }
    connections += static_cast<double>(pairs.size());
  }
  return {messages, connections};
}

std::vector<Rehearsal::Arrival> Condenser::arrivals_of(const std::vector<Loads>& loads, double share) {
  std::vector<Rehearsal::Arrival> arrivals;
  for (const Loads& of_channel : loads) {
    for (const Load& load : of_channel)
      arrivals.push_back({load.to, load.channel, std::llround(share * static_cast<double>(load.bytes))});
  }
  return arrivals;
}

/// Most groups of a job are alike, wherever they are.
Timing Condenser::timing_of(const Bulk& bulk, const std::vector<Loads>& loads) {
  const Job& job = experiment_.jobs[bulk.job];
  JobState& state = jobs_[bulk.job];
  const Program::Op& op = state.program->ops[bulk.op];
  const auto hash_of = [](std::initializer_list<std::int64_t> values) {
    std::uint64_t hash = 0;
    for (const std::int64_t value : values) hash = mix_bits(hash + static_cast<std::uint64_t>(value) + 1);
    return hash;
  };
  std::uint64_t shape = 0;
  if (op.kind == Step::Kind::kNested) {
    const Collective& collective = collective_of(*state.program, op);
    const CollectiveCall& call = collective.call();
    shape = hash_of({static_cast<std::int64_t>(call.operation), call.size,
                     call.takes.value_or(Time{}).count(), std::ssize(collective.ranks())});
  }
  const auto rate_at = [&](Rank rank) { return experiment_.top_rate({job.hosts[rank], 0}).in_bps(); };
  for (const Loads& of_channel : loads) {
    for (const Load& load : of_channel) {
      shape += hash_of({load.size, load.count});
      if (experiment_.servers.joins(job.hosts[load.from], job.hosts[load.to])) continue;
      const NicRoutes::Ends nics = job.nics_of({load.from, load.to}, 0).first;
      shape +=
          hash_of({load.size, job.paths->between(job.hosts[nics.from], job.hosts[nics.to]).cables.count(),
                   rate_at(nics.from), rate_at(nics.to), nics.from != load.from ? 1 : 0,
                   nics.to != load.to ? 1 : 0, std::bit_cast<std::intptr_t>(job.nics[nics.from].get())});
    }
  }
  shape += hash_of({std::llround(network_.time_for(bulk.parts, Network::Scope::kHostLinks))});
  if (const auto known = state.timings.find(shape); known != state.timings.end()) return known->second;
  return state.timings[shape] = op.kind == Step::Kind::kNested ? rehearse_collective(bulk, loads)
                                                               : rehearse_message(bulk, loads);
}

Timing Condenser::rehearse_collective(const Bulk& bulk, const std::vector<Loads>& loads) {
  const Job& job = experiment_.jobs[bulk.job];
  const Program& program = *jobs_[bulk.job].program;
  const Program::Op& op = program.ops[bulk.op];
  const Collective& collective = collective_of(program, op);
  const auto [messages, connections] = count(loads);
  const auto run = [&](double share, double of_bytes, bool only_last_lap) {
    Rehearsal rehearsal{bulk.job, {}, arrivals_of(loads, of_bytes), share};
    const std::uint32_t channel = program.groups[program.instances[op.link].group].first_channel;
    for (Member member = 0; const Rank rank : collective.ranks())
      rehearsal.roles.push_back({rank, collective.schedule(member++, channel, 0, only_last_lap)});
    return rehearse(std::move(rehearsal), experiment_, at_best_, paces_);
  };
  const double share = share_to_rehearse(messages, connections);
  if (share == 1) return run(1, 1, false);

  const double last_lap = collective.plans().front()->last_lap_share();
  Timing timing = run(share, 1 - last_lap, false);
  if (last_lap > 0) {
    const double in_lap = connections * static_cast<double>(collective.ranks().size() - 1);
    timing.streaming += run(share_to_rehearse(in_lap, connections), last_lap, true).streaming;
  }
  // A few rounds may have missed the longest hops of a ring.
  PathModel paths(experiment_);
  const CostModel cost = [&](Rank from, Rank to, Bytes size) { return paths.cost(job, from, to, size); };
  LinkLoads unused(job.hosts.size());
  std::vector<Time> ends(collective.ranks().size());
  CollectiveForecast(collective, cost, unused, 1).pass(ends);
  timing.streaming = std::max(timing.streaming, picoseconds_in(std::ranges::max(ends)) - timing.fill);
  return timing;
}

Timing Condenser::rehearse_message(const Bulk& bulk, const std::vector<Loads>& loads) {
  const Program& program = *jobs_[bulk.job].program;
  const Program::Op& op = program.ops[bulk.op];
  const auto [messages, connections] = count(loads);
  Rehearsal rehearsal{bulk.job, {}, arrivals_of(loads, 1), share_to_rehearse(messages, connections)};
  for (const auto& [rank, peer] : {std::pair(op.rank, op.peer), std::pair(op.peer, op.rank)}) {
    const Step whole{.kind = rank == op.rank ? Step::Kind::kSend : Step::Kind::kReceive,
                     .message = {peer, program.message_channel},
                     .size = op.amount};
    rehearsal.roles.push_back(
        {rank, program.slicer()->slices_of(whole, program.hosts[rank], program.hosts[peer])});
  }
  return rehearse(std::move(rehearsal), experiment_, at_best_, paces_);
}

std::uint32_t Condenser::new_run(Bulk& bulk) {
  if (spare_tokens_.empty()) {
    spare_tokens_.push_back(static_cast<std::uint32_t>(runs_.size()));
    runs_.emplace_back();
  }
  const std::uint32_t token = spare_tokens_.back();
  spare_tokens_.pop_back();
  runs_[token].bulk = &bulk;
  return token;
}

/// A collective begins when its last member has come.
void Condenser::carry_out(RankId rank, const Step& step, std::uint64_t cookie, Time now) {
  JobState& state = jobs_[rank.job];
  const Program::Op& op = state.program->ops[step.op];
  const bool is_message = op.kind == Step::Kind::kSend;
  Bulk*& bulk = is_message ? state.of_message[{op.rank, op.peer, op.amount}]
                           : state.of_collective[state.program->instances[op.link].collective];
  if (bulk == nullptr) bulk = &prepare(rank.job, step.op);
  if (is_message) {
    const std::uint32_t token = new_run(*bulk);
    runs_[token].waiting.emplace_back(rank.rank, cookie);
    runs_[token].undelivered = step.message;
    return begin(token, now);
  }
  const auto [entry, is_first] = state.gathering.try_emplace(op.link);
  if (is_first) entry.value() = new_run(*bulk);
  const std::uint32_t token = entry->second;
  runs_[token].waiting.emplace_back(rank.rank, cookie);
  if (runs_[token].waiting.size() < collective_of(*state.program, op).ranks().size()) return;
  state.gathering.erase(entry);
  begin(token, now);
}

void Condenser::begin(std::uint32_t token, Time now) {
  Run& run = runs_[token];
  run.start = now;
  run.parts_left = run.bulk->parts.size() + 1;
  for (const auto& [transfer, work] : run.bulk->parts) carrier_->post(*transfer, work, token, now);
  on_work_done(token, now);
}

void Condenser::on_work_done(std::uint32_t token, Time now) {
  Run& run = runs_[token];
  if (--run.parts_left == 0)
    carrier_->set_timer(now + later(run.bulk->tail - (run.undelivered ? run.bulk->ack : Time{}), {}), token);
}

void Condenser::on_timer(std::uint32_t token, Time now) {
  Run& run = runs_[token];
  Bulk& bulk = *run.bulk;
  if (const std::optional<MessageId> message = std::exchange(run.undelivered, std::nullopt)) {
    const std::uint32_t stripes = experiment_.jobs[bulk.job].stripes;
    for (std::uint32_t stripe = 0; stripe < stripes; ++stripe)
      carrier_->runner({bulk.job, message->peer})
          .on_received({run.waiting.front().first, message->channel * stripes + stripe, message->tag}, now);
    return carrier_->set_timer(now + earlier(bulk.ack, bulk.tail), token);
  }
  ++bulk.runs;
  bulk.active += now - run.start;
  bytes_delivered_ += bulk.bytes;
  for (const auto& [rank, cookie] : run.waiting)
    carrier_->runner({bulk.job, rank}).on_carried_out(cookie, now);
  run.waiting.clear();
  spare_tokens_.push_back(token);
}

void Condenser::add_sends(std::uint32_t job, std::span<RankRecord> records) const {
  bool has_any = false;
  for (const Bulk& bulk : bulks_) {
    if (bulk.job != job || bulk.bytes == 0) continue;
    has_any = true;
    if (bulk.runs == 0) continue;
    for (const Loads& loads : loads_of(bulk)) {
      std::set<std::tuple<Rank, Rank, std::uint32_t>> seen;
      for (const Load& load : loads) {
        const bool is_new = seen.emplace(load.from, load.to, load.channel).second;
        records[load.from].sends.count_condensed(
            {load.to, load.channel, 0, load.bytes * bulk.runs, is_new ? bulk.active : Time{}},
            load.count * bulk.runs);
      }
    }
  }
  for (RankRecord& record : records.first(has_any ? records.size() : 0)) record.sends.forget_kept();
}

}  // namespace sluice::flow
