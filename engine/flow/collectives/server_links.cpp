#include "engine/flow/collectives/server_links.hpp"

namespace sluice::flow {

ServerLinks::ServerLinks(const Experiment& experiment) {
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
  running_[flow] = {token, picoseconds_in(bulk.inside), 0, now};
}

/// The link serves messages in turn. So a bulk that comes later waits, and one that is under way gets half.
Time ServerLinks::take(HostId gpu, Time from, Time alone) {
  const double left_over = std::min(solver_.weight(gpu), 0.5);
  const Time taken = left_over > 0 ? scaled(alone, 1 / (1 - left_over)) : alone;
  solver_.set_capacity(gpu, left_over);
  messages_end_.set(gpu, from + taken);
  return taken;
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
