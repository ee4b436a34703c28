#include "engine/flow/routing/balancer_probe.hpp"

#include <fmt/format.h>

#include "engine/flow/refusal.hpp"

namespace sluice::flow {

BalancerProbe::BalancerProbe(const Experiment& experiment, NodeId node)
    : experiment_(experiment), node_(node), table_(experiment.routes[node].get()) {}

PortId BalancerProbe::choose(SwitchPacket packet, const RouteTable& table) {
  table_ = &table;
  if (!logic_) {
    const auto balances = [](const ChosenAlgorithm& each) { return each.traits.balances; };
    logic_ = std::ranges::find_if(experiment_.switches[node_]->algorithms, balances)
                 ->algorithm->start_switch(*this);
  }
  const std::vector<PortId>& ports = table.ports_towards(packet.destination_edge);
  const PortId port = logic_->choose(packet, ports);
  if (std::ranges::count(ports, port) == 0) refuse("a port that it was not offered");
  return port;
}

Route BalancerProbe::route(EdgeId to) const {
  if (table_->weights.empty()) return Route(table_->ports_towards(to));
  return Route(table_->ports_towards(to), table_->weights[to].capacities_bps, table_->weights[to].paths);
}

void BalancerProbe::refuse(const char* what) const {
  throw Refusal(
      fmt::format(R"(switch.balance = "{}" goes by {})", experiment_.switches[node_]->balance.name(), what));
}

}  // namespace sluice::flow
