#pragma once

#include "traffic-gen/nic/nic_resources.hpp"

namespace sluice {

/// Joins one responder to its NIC's ReceiverController.
class FlowFeedback final : private Feedback {
 public:
  FlowFeedback(const Connection& connection, const NicResources& nic)
      : nic_(nic),
        flow_(nic.receiver.add_flow(flow_of(connection))),
        cnps_(route_of(connection), connection.carries_data) {}

  void on_mark(Plane plane, Time now) {
    plane_ = plane;
    next_timer_ = nic_.receiver.on_mark(now, flow_, *this);
  }

  [[nodiscard]] Time next_timer() const { return next_timer_; }
  void on_timer(Time now) { next_timer_ = nic_.receiver.on_timer(now, flow_, *this); }

 private:
  static IncomingFlow flow_of(const Connection& connection) {
    const NicSettings& own = connection.receiver->settings;
    std::optional<Time> wanted = connection.sender->algorithm->cnp_interval();
    // A real NIC runs its own DCQCN, whatever the scenario's controller is.
    constexpr Time kConnectXInterval = 4us;
    if (connection.region && !wanted) wanted = kConnectXInterval;
    return {wanted && own.cnp_interval ? own.cnp_interval : wanted, own.cnp_delay};
  }

  static RoceRoute route_of(const Connection& connection) {
    RoceRoute route = connection.control_route();
    route.encapsulation.telemetry = route.encapsulation.source_route = false;
    route.source_port = 0;  // as a ConnectX sends it
    return route;
  }

  void send_cnp() override {
    ++nic_.counters.cnps;
    cnps_.send(nic_, plane_, {.opcode = Opcode::kCnp});
  }

  const NicResources& nic_;
  ReceiverController::FlowId flow_;
  Plane plane_ = 0;  // of the last mark
  Time next_timer_ = kNever;
  ControlSender cnps_;
};

}  // namespace sluice
