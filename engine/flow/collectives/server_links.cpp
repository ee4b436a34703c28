#include "engine/flow/collectives/server_links.hpp"

namespace sluice::flow {

ServerLinks::ServerLinks(const Experiment& experiment) {
  for (HostId host = 0; host < experiment.topology.host_count() && experiment.servers.gpus > 1; ++host)
    solver_.add_resource(1);
}

void ServerLinks::add(const Bulk& bulk, std::uint32_t token, Time now) {
  const FlowId flow = solver_.add(bulk.gpu_links, 1);
  if (flow == running_.size()) {
    running_.emplace_back();
    ends_.add_slot();
  }
  running_[flow] = {token, picoseconds_in(bulk.inside), 0, now};
}

void ServerLinks::settle(Time now) {
  if (!solver_.has_changes()) return;
  solver_.solve();
  for (const FlowId flow : solver_.solved_flows()) {
    Running& own = running_[flow];
    own.left = std::max(own.left - own.speed * picoseconds_in(now - std::exchange(own.since, now)), 0.0);
    own.speed = solver_.rate(flow);
    ends_.set(flow, now + picoseconds(own.left / own.speed));
  }
}

std::uint32_t ServerLinks::take_due() {
  const FlowId flow = ends_.earliest_slot();
  ends_.set(flow, kNever);
  solver_.remove(flow);
  return running_[flow].token;
}

}  // namespace sluice::flow
