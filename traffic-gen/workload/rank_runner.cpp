#include "traffic-gen/workload/rank_runner.hpp"

#include <algorithm>

namespace sluice {

RankRunner::RankRunner(std::unique_ptr<Schedule> schedule, Messenger& messenger, Time start,
                       std::optional<RankPayload> payload, std::uint32_t stripes)
    : schedule_(std::move(schedule)),
      messenger_(messenger),
      start_(start),
      payload_(std::move(payload)),
      stripes_(stripes) {}

Time RankRunner::next_due() const { return computing_.empty() ? start_ : computing_.top().first; }

void RankRunner::on_due(Time now) {
  if (!started_at_) started_at_ = start_;
  start_ = kNever;
  while (!computing_.empty() && computing_.top().first <= now) {
    const StepId id = computing_.top().second;
    computing_.pop();
    finish(id, now);
  }
  advance(now);
}

[[gnu::noinline]] void RankRunner::on_sent(std::uint64_t cookie, Time now) {
  const StepId id = cookie / stripes_;
  if (++state_of(id).stripes_sent < stripes_) return;
  finish(id, now);
  advance(now);
}

[[gnu::noinline]] void RankRunner::on_received(MessageId id, Time now) {
  if (stripes_ > 1) {
    id.channel /= stripes_;
    if (++stripes_arrived_[id] < stripes_) return;
    stripes_arrived_.erase(id);
  }
  const auto awaited = awaited_.extract(id);
  if (!awaited) {
    arrived_early_.insert(id);
    return;
  }
  finish(awaited.mapped(), now);
  advance(now);
}

void RankRunner::on_connection_failed(Rank peer, Failure failure) {
  if (unreachable_peer_) return;
  unreachable_peer_ = peer;
  failure_ = failure;
}

void RankRunner::read_payload(std::uint64_t cookie, Bytes offset, std::span<std::uint8_t> piece) {
  const Step& step = state_of(cookie / stripes_).step;
  payload_.value().read(
      step, stripe_start(step.size, static_cast<std::uint32_t>(cookie % stripes_), stripes_) + offset, piece);
}

void RankRunner::write_payload(MessageId id, Bytes offset, std::span<const std::uint8_t> piece) {
  payload_.value().write({id.peer, id.channel / stripes_, id.tag}, offset, piece, id.channel % stripes_);
}

std::optional<std::int64_t> RankRunner::wrong() const {
  return payload_ ? std::optional(payload_->wrong()) : std::nullopt;
}

const Step* RankRunner::waiting_for() const {
  const auto waiting =
      std::ranges::find_if(states_, [](const StepState& each) { return each.started && !each.finished; });
  return waiting == states_.end() ? nullptr : &waiting->step;
}

void RankRunner::advance(Time now) {
  do {
    while (!ready_.empty()) start(ready_.pop(), now);
  } while (take_step());
  if (unfinished_ == 0 && !finished_at_) finished_at_ = now;
  messenger_.wake_at(next_due());
}

bool RankRunner::take_step() {
  if (!schedule_ || unfinished_ >= schedule_->lookahead()) return false;
  std::optional<Step> step = schedule_->next();
  if (!step) {
    schedule_.reset();
    return false;
  }
  const StepId id = oldest_ + states_.size();
  StepState& state = states_.emplace_back(StepState{.step = std::move(*step)});
  ++unfinished_;
  for (const StepId earlier : state.step.after) {
    if (earlier < oldest_ || state_of(earlier).finished) continue;
    state_of(earlier).followers.push_back(id);
    ++state.unfinished_before;
  }
  if (state.unfinished_before == 0) ready_.push(id);
  return true;
}

void RankRunner::start(StepId id, Time now) {
  state_of(id).started = now;
  const Step& step = state_of(id).step;
  switch (step.kind) {
    case Step::Kind::kSend:
      return send(id, now);
    case Step::Kind::kCompute:
      return computing_.emplace(now + step.duration, id);
    case Step::Kind::kReceive:
      if (payload_) payload_->start_receive(id, step);
      if (arrived_early_.erase(step.message) > 0) return finish(id, now);
      awaited_.emplace(step.message, id);
  }
}

void RankRunner::send(StepId id, Time now) {
  const Step& step = state_of(id).step;
  for (std::uint32_t stripe = 0; stripe < stripes_; ++stripe) {
    messenger_.send(
        {{step.message.peer, step.message.channel * stripes_ + stripe, step.message.tag},
         stripe_start(step.size, stripe + 1, stripes_) - stripe_start(step.size, stripe, stripes_),
         id * stripes_ + stripe},
        now);
  }
}

void RankRunner::finish(StepId id, Time now) {
  StepState& state = state_of(id);
  const Step& step = state.step;
  if (step.kind == Step::Kind::kSend) {
    if (!step.is_signal) sends_.push_back({step.message, step.size, state.started.value(), now});
    if (payload_) payload_->finish_send(step);
  } else if (step.kind == Step::Kind::kReceive && payload_) {
    payload_->finish_receive(step.message);
  }
  state.finished = true;
  --unfinished_;
  ++steps_finished_;
  for (const StepId follower : state.followers) {
    if (--state_of(follower).unfinished_before == 0) ready_.push(follower);
  }
  for (; !states_.empty() && states_.front().finished; ++oldest_) states_.pop_front();
}

}  // namespace sluice
