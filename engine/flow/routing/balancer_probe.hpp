#pragma once

#include "model/experiment.hpp"

namespace sluice::flow {

/// Asks one switch's balancing algorithm for a flow's port, without a switch. That will do for an algorithm
/// that reads only the packet and the routes.
class BalancerProbe final : private SwitchAccess {
 public:
  BalancerProbe(const Experiment& experiment, NodeId node);

  /// Throws Refusal if the algorithm asks for more.
  PortId choose(SwitchPacket packet, const RouteTable& table);

 private:
  [[noreturn]] void refuse(const char* what) const;

  [[nodiscard]] Time now() const override { refuse("the time"); }
  RandomStream& draws() override { refuse("chance"); }
  [[nodiscard]] Time flowlet_gap() const override { refuse("flowlets"); }
  [[nodiscard]] EdgeId edge() const override { return experiment_.edges.edge_of_node[node_]; }
  [[nodiscard]] EdgeId edge_count() const override {
    return static_cast<EdgeId>(experiment_.edges.switches.size());
  }
  [[nodiscard]] Route route(EdgeId to) const override;
  [[nodiscard]] PortId port_count() const override { return experiment_.topology.port_count(node_); }
  [[nodiscard]] Rate rate(PortId /*port*/) const override { refuse("ports' rates"); }
  [[nodiscard]] Time base_rtt(PortId port) const override {
    return experiment_.scale_of({node_, port}).base_rtt;
  }
  [[nodiscard]] Bytes port_queued(PortId /*port*/) const override { refuse("queues"); }
  [[nodiscard]] Bytes queued(QueueId /*queue*/) const override { refuse("queues"); }
  [[nodiscard]] Bytes sent(QueueId /*queue*/) const override { refuse("ports' loads"); }
  [[nodiscard]] bool is_paused(QueueId /*queue*/) const override { refuse("pauses"); }
  void wake_at(Time /*time*/) override { refuse("the time"); }
  void release(std::uint64_t /*key*/) override { refuse("held packets"); }
  void send_notice(EdgeId /*to*/, const Tag& /*content*/) override { refuse("notices"); }
  void notify_sender(const Tag& /*content*/) override { refuse("notices"); }

  const Experiment& experiment_;
  NodeId node_;
  const RouteTable* table_;
  std::unique_ptr<SwitchLogic> logic_;
};

}  // namespace sluice::flow
