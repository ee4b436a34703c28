#include "engine/flow/collectives/condenser.hpp"

namespace sluice::flow {

bool is_condensed(const Program::Op& op, const Program& program, const Job& job) {
  constexpr double kFewMessages = 40'000;
  constexpr Bytes kLarge = 32 * kMiB;
  if (op.kind != Step::Kind::kNested) return program.slicer() != nullptr && !job.settings.clear_to_send;
  const Collective& collective = program.collective_of(op);
  // Under these, members do not wait for all the others, which matters most while there is little to send.
  const Operation operation = collective.call().operation;
  const bool is_loose = operation == Operation::kBroadcast || operation == Operation::kReduce ||
                        operation == Operation::kSendReceive;
  const double messages = static_cast<double>(job.settings.keep_flows) / job.keep_share;
  return collective.plans().front()->goes_in_step() &&
         (!is_loose || collective.call().takes || messages > kFewMessages || collective.call().size > kLarge);
}

Condenser::Condenser(const Experiment& experiment, Network& network, Paces& paces, Trials& trials)
    : experiment_(experiment),
      network_(network),
      timer_(experiment, network, paces, trials),
      server_links_(experiment) {
  for (const Job& job : experiment.jobs) {
    JobState& state = jobs_.emplace_back(JobState{dynamic_cast<const Program*>(job.workload.get())});
    if (state.program == nullptr) continue;
    state.of_collective.resize(state.program->collectives.size());
    state.of_message.resize(job.hosts.size());
  }
}

std::unique_ptr<Schedule> Condenser::schedule(RankId id) const {
  const Job& job = experiment_.jobs[id.job];
  const Program* const program = jobs_[id.job].program;
  if (program == nullptr) return job.workload->schedule(id.rank);
  return program->schedule(
      id.rank, [&job, program](const Program::Op& op) { return is_condensed(op, *program, job); });
}

Bulk& Condenser::bulk_for(std::uint32_t job, const Program::Op& op) {
  JobState& state = jobs_[job];
  Bulk*& known = op.kind == Step::Kind::kSend
                     ? state.of_message[op.rank][{op.peer, op.amount}]
                     : state.of_collective[state.program->instances[op.link].collective];
  if (known != nullptr) return *known;
  known = &bulks_.emplace_back(Bulk{job, *state.program, op});
  const Loads loads(op, *state.program, experiment_.servers);
  known->add_parts(loads, experiment_, network_);
  timer_.time(*known, loads);
  known->add_gpu_links(loads, experiment_);
  return *known;
}

std::uint32_t Condenser::new_run(Bulk& bulk) {
  const std::uint32_t token = runs_.take();
  runs_[token].bulk = &bulk;
  return token;
}

/// A collective begins when its last member has come.
void Condenser::carry_out(RankId rank, const Step& step, std::uint64_t cookie, Time now) {
  JobState& state = jobs_[rank.job];
  const Program::Op& op = state.program->ops[step.op];
  if (op.kind == Step::Kind::kSend) {
    const std::uint32_t token = new_run(bulk_for(rank.job, op));
    runs_[token].waiting.emplace_back(rank.rank, cookie);
    runs_[token].undelivered = step.message;
    return begin(token, now);
  }
  const auto [entry, is_first] = state.gathering.try_emplace(op.link);
  if (is_first) entry.value() = new_run(bulk_for(rank.job, op));
  const std::uint32_t token = entry->second;
  Run& run = runs_[token];
  run.waiting.emplace_back(rank.rank, cookie);
  if (run.waiting.size() < run.bulk->group().ranks.size()) return;
  state.gathering.erase(entry);
  begin(token, now);
}

void Condenser::begin(std::uint32_t token, Time now) {
  Run& run = runs_[token];
  run.start = now;
  run.parts_left = run.bulk->parts.size() + 1;
  run.in_queues = {};
  for (auto [transfer, work] : run.bulk->parts) {
    if (const Time wait = network_.queue_wait(*transfer); wait > Time{}) {
      const auto window = static_cast<double>(work.window);
      // Beside its own siblings, trials see to this.
      if (experiment_.jobs.size() > 1)
        work.limit = std::min(work.limit, window / (transfer->round_trip() + picoseconds_in(wait)));
      if (window > work.payload)
        run.in_queues = later(run.in_queues, wait * (run.bulk->is_message() ? 1 : 2));
    }
    carrier_->post(*transfer, work, token, now);
  }
  if (run.bulk->inside > Time{}) {
    ++run.parts_left;
    server_links_.add(*run.bulk, token, now);
  }
  on_work_done(token, now);
}

void Condenser::run_due(Time now) {
  while (const std::optional<std::uint32_t> token = server_links_.take_due(now)) on_work_done(*token, now);
}

void Condenser::on_work_done(std::uint32_t token, Time now) {
  Run& run = runs_[token];
  if (--run.parts_left > 0) return;
  const Bulk& bulk = *run.bulk;
  const Time tail = bulk.tail + run.in_queues - (run.start == bulk.ended_at ? bulk.overlap : Time{});
  carrier_->set_timer(now + later(tail - (run.undelivered ? bulk.ack : Time{}), {}), token);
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
  bulk.ended_at = now;
  bulk.active += now - run.start;
  bytes_delivered_ += bulk.bytes;
  for (const auto& [rank, cookie] : run.waiting)
    carrier_->runner({bulk.job, rank}).on_carried_out(cookie, now);
  run.waiting.clear();
  runs_.give_back(token);
}

void Condenser::add_sends(std::uint32_t job, std::span<RankRecord> records) const {
  bool has_any = false;
  for (const Bulk& bulk : bulks_) {
    if (bulk.job != job || bulk.bytes == 0) continue;
    has_any = true;
    if (bulk.runs == 0) continue;
    // A connection's loads of different sizes follow each other.
    std::optional<std::tuple<Rank, Rank, std::uint32_t>> last;
    Loads(bulk.op, bulk.program, experiment_.servers).for_each([&](const Loads::Load& load) {
      const std::tuple connection(load.from, load.to, load.channel);
      const Time active = std::exchange(last, connection) != connection ? bulk.active : Time{};
      records[load.from].sends.count_condensed({load.to, load.channel, 0, load.bytes * bulk.runs, active},
                                               load.count * bulk.runs);
    });
  }
  for (RankRecord& record : records.first(has_any ? records.size() : 0)) record.sends.forget_kept();
}

}  // namespace sluice::flow
