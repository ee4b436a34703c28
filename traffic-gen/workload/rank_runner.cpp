#include "traffic-gen/workload/rank_runner.hpp"

#include <algorithm>

namespace sluice {
namespace {

constexpr Bytes kClearanceSize = 64;  // one entry of NCCL's send FIFO
constexpr std::uint64_t kClearanceCookie = ~std::uint64_t{0};

}  // namespace

RankRunner::RankRunner(std::unique_ptr<Schedule> schedule, Messenger& messenger, Time start,
                       RankOptions options)
    : messenger_(messenger),
      start_(start),
      payload_(std::move(options.payload)),
      stripes_(options.stripes),
      clear_to_send_(options.clear_to_send),
      clears_all_(options.clears_all),
      outermost_(open(std::move(schedule), nullptr)),
      record_{std::move(options.sends)} {}

void RankRunner::report_to(RankTally& tally, std::uint32_t place) {
  tally_ = &tally;
  place_in_tally_ = place;
  tally_timer();
}

void RankRunner::tally_timer() {
  const bool has_timer = next_due() != kNever;
  if (tally_ != nullptr && std::exchange(has_timer_, has_timer) != has_timer)
    tally_->timers += has_timer ? 1 : -1;
}

void RankRunner::on_due(Time now) {
  if (!record_.started_at) record_.started_at = start_;
  start_ = kNever;
  while (!timers_.empty() && timers_.top().at <= now) {
    StepState& state = *timers_.top().state;
    timers_.pop();
    if (state.started != kNever) {
      finish(state, now);
      continue;
    }
    state.strand->is_held = false;
    make_hungry(*state.strand);
    if (--state.unfinished_before == 0) ready_.push(&state);
  }
  advance(now);
}

void RankRunner::on_carried_out(std::uint64_t cookie, Time now) {
  StepState& state = states_[cookie];
  if (state.step.size > 0) record_.sends.end_sending(now);
  finish(state, now);
  advance(now);
}

[[gnu::noinline]] void RankRunner::on_sent(std::uint64_t cookie, Time now) {
  if (cookie == kClearanceCookie) return;
  StepState& state = states_[cookie / stripes_];
  if (++state.stripes_sent < stripes_) return;
  finish(state, now);
  advance(now);
}

[[gnu::noinline]] void RankRunner::on_received(MessageId id, Time now) {
  id.channel /= stripes_;
  if (stripes_ > 1 && !is_clearance(id.channel)) {
    if (++stripes_arrived_[id] < stripes_) return;
    stripes_arrived_.erase(id);
  }
  const auto [entry, is_early] = unmatched_.try_emplace(id, nullptr);
  if (is_early || entry->second == nullptr) return;
  StepState& state = *entry->second;
  unmatched_.erase(entry);
  if (state.step.kind == Step::Kind::kSend) return send(state, now);
  finish(state, now);
  advance(now);
}

void RankRunner::on_connection_failed(Rank peer, Failure failure) {
  if (record_.unreachable_peer) return;
  record_.unreachable_peer = peer;
  failure_ = failure;
  if (tally_ != nullptr) tally_->ends.push_back({place_in_tally_, true});
}

void RankRunner::read_payload(std::uint64_t cookie, Bytes offset, std::span<std::uint8_t> piece) {
  if (cookie == kClearanceCookie) return std::fill(piece.begin(), piece.end(), 0);
  const StepState& state = states_[cookie / stripes_];
  offset += stripe_start(state.step.carried_size(), static_cast<std::uint32_t>(cookie % stripes_), stripes_);
  write_words(state.content, (state.step.data.position + offset) / kElementSize, piece);
}

void RankRunner::write_payload(MessageId id, Bytes offset, std::span<const std::uint8_t> piece) {
  if (is_clearance(id.channel / stripes_)) return;
  payload_.value().write({id.peer, id.channel / stripes_, id.tag}, offset, piece, id.channel % stripes_);
}

std::optional<PendingStep> RankRunner::oldest_step() const {
  const StepState* oldest = nullptr;
  for (const StepState& state : states_) {
    if (state.started == kNever || state.step.kind == Step::Kind::kNested) continue;
    if (oldest == nullptr || state.age < oldest->age) oldest = &state;
  }
  if (oldest == nullptr) return {};
  return PendingStep{
      oldest->step.kind, oldest->step.message.peer, oldest->step.size,
      oldest->step.kind == Step::Kind::kSend && oldest->channel == nullptr && !oldest->step.is_signal};
}

RankRecord RankRunner::take_record() {
  if (payload_) record_.wrong = payload_->wrong();
  record_.has_timer = next_due() != kNever;
  record_.oldest_step = oldest_step();
  for (const StepState& state : states_) {
    const Step& step = state.step;
    if (state.started != kNever && (step.is_timed || state.channel != nullptr))
      record_.open_steps.push_back(
          {step.is_timed, step.message.peer, step.size, state.started, step.duration});
  }
  return std::move(record_);
}

std::unique_ptr<RankRunner::Strand> RankRunner::open(std::shared_ptr<Schedule> schedule, StepState* owner) {
  auto strand = std::make_unique<Strand>();
  strand->schedule = std::move(schedule);
  strand->owner = owner;
  if (payload_ && strand->schedule->expected_result) {
    strand->buffer = std::make_shared<WeightBuffer>(payload_->input());
  } else if (owner != nullptr) {
    strand->buffer = owner->strand->buffer;
  }
  make_hungry(*strand);
  return strand;
}

void RankRunner::make_hungry(Strand& strand) {
  if (!std::exchange(strand.is_hungry, true)) hungry_.push(&strand);
}

void RankRunner::advance(Time now) {
  do {
    while (!ready_.empty()) start(*ready_.pop(), now);
  } while (feed(now));
  tally_timer();
  messenger_.wake_at(next_due());
}

/// Takes one step, or ends one strand. Returns false if there was nothing to do.
bool RankRunner::feed(Time now) {
  while (!hungry_.empty()) {
    Strand& strand = *hungry_.front();
    if (take_step(strand, now)) return true;
    hungry_.pop()->is_hungry = false;
    if (strand.has_more || strand.unfinished > 0) continue;
    if (payload_ && strand.schedule->expected_result)
      payload_->check(*strand.buffer, strand.schedule->expected_result());
    if (strand.owner == nullptr) {
      record_.finished_at = now;
      if (tally_ != nullptr) tally_->ends.push_back({place_in_tally_, false});
    } else {
      finish(*strand.owner, now);
    }
    return true;
  }
  return false;
}

bool RankRunner::take_step(Strand& strand, Time now) {
  if (!strand.has_more || strand.is_held || strand.unfinished >= strand.schedule->lookahead()) return false;
  std::optional<Step> step = strand.schedule->next();
  strand.has_more = step.has_value();
  if (!step) return false;

  if (spare_states_.empty()) {
    spare_states_.push_back(&states_.emplace_back());
    states_.back().slot = static_cast<std::uint32_t>(states_.size() - 1);
  }
  StepState& state = *spare_states_.back();
  spare_states_.pop_back();
  state.step = std::move(*step);
  state.strand = &strand;
  state.id = strand.oldest + strand.steps.size();
  state.age = record_.steps_taken++;
  strand.steps.push(&state);
  ++strand.unfinished;

  for (const StepId earlier : state.step.after) {
    StepState* const before = earlier < strand.oldest ? nullptr : strand.steps[earlier - strand.oldest];
    if (before == nullptr) continue;
    before->followers.push_back(&state);
    ++state.unfinished_before;
  }
  if (const Time due = record_.started_at.value() + state.step.not_before; due > now) {
    strand.is_held = true;
    ++state.unfinished_before;
    timers_.push({due, &state});
  }
  if (state.unfinished_before == 0) ready_.push(&state);
  return true;
}

void RankRunner::start(StepState& state, Time now) {
  state.started = now;
  Step& step = state.step;
  const bool needs_clearance = clear_to_send_ && (step.needs_clearance || (clears_all_ && !step.is_signal));
  const MessageId clearance{step.message.peer, step.message.channel + clear_to_send_.value_or(0),
                            step.message.tag};
  switch (step.kind) {
    case Step::Kind::kSend:
      if (!needs_clearance || has_arrived(clearance, state)) send(state, now);
      return;
    case Step::Kind::kReceive:
      if (payload_) payload_->start_receive(step);
      if (needs_clearance)
        messenger_.send({.id = {clearance.peer, clearance.channel * stripes_, clearance.tag},
                         .size = kClearanceSize,
                         .cookie = kClearanceCookie,
                         .link_share = step.needs_clearance ? 0.0 : 1.0},
                        now);
      if (has_arrived(step.message, state)) finish(state, now);
      return;
    case Step::Kind::kCompute:
      return compute(state, now);
    case Step::Kind::kCondensed:
      if (step.size > 0) record_.sends.begin_sending(now);
      return messenger_.carry_out(step, state.slot, now);
    case Step::Kind::kNested:
      state.inner = open(std::move(step.inner), &state);
  }
}

void RankRunner::compute(StepState& state, Time now) {
  const Step& step = state.step;
  if (step.on_proxy > Time{}) now = proxy_free_at_ = later(proxy_free_at_, now) + step.on_proxy;
  if (!step.processor) return timers_.push({now + step.duration, &state});
  Time& end = processor_free_at_[*step.processor];
  end = later(end, now) + step.duration;
  record_.computing += later(end - later(computes_until_, now), Time{});
  record_.compute_spans.add(later(computes_until_, now), end);
  computes_until_ = later(computes_until_, end);
  timers_.push({end, &state});
}

bool RankRunner::has_arrived(MessageId id, StepState& waiting) {
  const auto [entry, is_new] = unmatched_.try_emplace(id, &waiting);
  if (!is_new) unmatched_.erase(entry);
  return !is_new;
}

void RankRunner::send(StepState& state, Time now) {
  const Step& step = state.step;
  state.started = now;
  if (!step.is_signal) state.channel = &record_.sends.start(step.message, now);
  if (payload_) state.content = payload_->content_of(step, state.strand->buffer.get());
  const Bytes size = step.carried_size();
  for (std::uint32_t stripe = 0; stripe < stripes_; ++stripe) {
    messenger_.send(
        {.id = {step.message.peer, step.message.channel * stripes_ + stripe, step.message.tag},
         .size = stripe_start(size, stripe + 1, stripes_) - stripe_start(size, stripe, stripes_),
         .cookie = std::uint64_t{state.slot} * stripes_ + stripe,
         .link_share = size > step.size ? static_cast<double>(step.size) / static_cast<double>(size) : 1},
        now);
  }
}

/// A step that has a duration accounts for no more than that. The rest was spent waiting for a slower rank.
void RankRunner::book_idle_time(const Step& step, Time now) {
  const Time since =
      std::max({computes_until_, std::exchange(exposed_until_, now), record_.started_at.value()});
  record_.exposed[static_cast<std::size_t>(step.exposes.value())] +=
      std::clamp(now - since, Time{}, step.duration > Time{} ? step.duration : kNever);
}

void RankRunner::finish(StepState& state, Time now) {
  const Step& step = state.step;
  Strand& strand = *state.strand;
  if (state.channel != nullptr)
    record_.sends.finish(*state.channel, {step.message, step.size, state.started, now});
  if (step.kind == Step::Kind::kReceive && payload_)
    payload_->finish_receive(step.message, strand.buffer.get());
  if (step.is_timed) record_.latencies.add(now - state.started, step.duration);
  if (step.exposes) book_idle_time(step, now);
  ++steps_finished_;
  if (tally_ != nullptr) ++tally_->steps_finished;
  for (StepState* const follower : state.followers) {
    if (--follower->unfinished_before == 0) ready_.push(follower);
  }

  strand.steps[state.id - strand.oldest] = nullptr;
  for (; !strand.steps.empty() && strand.steps.front() == nullptr; ++strand.oldest) strand.steps.pop();
  --strand.unfinished;
  make_hungry(strand);

  state.followers.clear();
  state.inner.reset();
  state.channel = nullptr;
  state.stripes_sent = 0;
  state.started = kNever;
  spare_states_.push_back(&state);
}

}  // namespace sluice
