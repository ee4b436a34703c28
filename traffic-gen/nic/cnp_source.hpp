#pragma once

#include "core/fifo.hpp"
#include "traffic-gen/nic/nic_resources.hpp"

namespace sluice {

/// DCQCN's notification point for one flow (Zhu et al., section 3.1): a mark draws a CNP at once, unless the
/// last was less than the interval ago; then one goes when the interval ends.
class CnpSource {
 public:
  explicit CnpSource(const Connection& connection)
      : delay_(connection.receiver->settings.cnp_delay),
        sender_(route_of(connection), connection.carries_data) {
    if (const std::optional<Time> wanted = connection.sender->algorithm->cnp_interval()) {
      interval_ = connection.receiver->settings.cnp_interval.value_or(*wanted);
      next_allowed_ = Time{};
    }
  }

  void on_mark(const NicResources& nic, Plane plane, Time now) {
    plane_ = plane;
    owed_ = true;
    on_timer(nic, now);
  }

  [[nodiscard]] Time next_timer() const {
    return earlier(owed_ ? next_allowed_ : kNever, delayed_.empty() ? kNever : delayed_.front());
  }

  void on_timer(const NicResources& nic, Time now) {
    if (owed_ && next_allowed_ <= now) {
      owed_ = false;
      next_allowed_ = now + interval_;
      delayed_.push(now + delay_);
    }
    while (!delayed_.empty() && delayed_.front() <= now) {
      delayed_.pop();
      ++nic.counters.cnps;
      sender_.send(nic, plane_, {.opcode = Opcode::kCnp});
    }
  }

 private:
  static RoceRoute route_of(const Connection& connection) {
    RoceRoute route = connection.control_route();
    route.encapsulation.telemetry = route.encapsulation.source_route = false;
    route.source_port = 0;  // as a ConnectX sends it
    return route;
  }

  bool owed_ = false;
  Plane plane_ = 0;
  Time next_allowed_ = kNever;  // and it stays so if the sender's controller wants no CNPs
  Time interval_{};
  Time delay_;
  Fifo<Time> delayed_;
  ControlSender sender_;
};

}  // namespace sluice
