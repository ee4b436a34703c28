#include "engine/flow/collectives/server_links.hpp"

namespace sluice::flow {

ServerLinks::ServerLinks(const Experiment& experiment) : rate_(experiment.servers.rate) {
  for (HostId host = 0; host < experiment.topology.host_count() && experiment.servers.gpus > 1; ++host) {
    solver_.add_resource(1);
    messages_end_.add_slot();
  }
}

void ServerLinks::add(const Bulk& bulk, std::uint32_t token, Time now) {
  const FlowId flow = solver_.add(bulk.gpu_links, 1);
  if (flow == running_.size()) {
    running_.emplace_back();
    ends_.add_slot();
  }
  running_[flow] = {token, picoseconds_in(bulk.queued_inside), picoseconds_in(bulk.inside), 0, now};
}

/// A GPU sends whole messages in turn, so one waits for the slices that bulks have queued, and those then
/// wait for all of it. How many are queued just then is not known: it takes a few, and keeps count of the
/// most. That includes those that still reach its receiver meanwhile.
Time ServerLinks::take(std::uint32_t job, HostId gpu, Time from, Time alone) {
  constexpr Bytes kFewSlices = 2 * kMiB;
  double queued = 0;
  double left = 0;
  for (const MaxMin::User& user : solver_.users(gpu)) {
    queued += user.weight * std::min(running_[user.flow].left, running_[user.flow].queued);
    left += user.weight * running_[user.flow].left;
  }
  const Time busy_until = messages_end_.deadline(gpu);
  const Time wait = std::min({picoseconds(queued), alone, rate_.time_for(kFewSlices)});
  const Time most = earlier(picoseconds(left), alone + picoseconds(busy_until == kNever ? queued : 0));
  if (most > wait) doubts_[{job, gpu}] += most - wait;
  if (const Time end = from + wait + alone; busy_until == kNever || busy_until < end) {
    solver_.set_capacity(gpu, wait > Time{} ? to_seconds(wait) / to_seconds(wait + alone) : 0);
    messages_end_.set(gpu, end);
  }
  return wait + alone;
}

Time ServerLinks::doubt_of(std::uint32_t job) const {
  Time most{};
  for (auto each = doubts_.lower_bound({job, 0}); each != doubts_.end() && each->first.first == job; ++each)
    most = later(most, each->second);
  return most;
}

void ServerLinks::settle(Time now) {
  if (!solver_.has_changes()) return;
  solver_.solve();
  for (const FlowId flow : solver_.solved_flows()) {
    Running& own = running_[flow];
    own.left = std::max(own.left - own.speed * picoseconds_in(now - std::exchange(own.since, now)), 0.0);
    own.speed = solver_.rate(flow);
    ends_.set(flow, own.speed > 0 ? now + picoseconds(own.left / own.speed) : kNever);
  }
}

std::optional<std::uint32_t> ServerLinks::take_due(Time now) {
  while (messages_end_.earliest() <= now) {
    const HostId gpu = messages_end_.earliest_slot();
    messages_end_.set(gpu, kNever);
    solver_.set_capacity(gpu, 1);
  }
  if (ends_.earliest() > now) return std::nullopt;
  const FlowId flow = ends_.earliest_slot();
  ends_.set(flow, kNever);
  solver_.remove(flow);
  return running_[flow].token;
}

}  // namespace sluice::flow
