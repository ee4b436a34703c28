#pragma once

#include "wire/egress_port.hpp"

namespace sluice {

/// What held up one rank's data at its NIC. It looks at the ports only when the rank begins to have data
/// waiting, and when it ceases to, so it costs nothing for each packet.
class DelayLedger {
 public:
  /// Each is a mean over the NIC's ports.
  struct Delays {
    Time waiting{};  ///< with data to send
    Time paused{};   ///< of that
    Time idle{};     ///< of that: the port sent nothing, paused or not

    [[nodiscard]] Time throttled() const { return later(idle - paused, {}); }
  };

  void change_waiting(bool one_more, std::span<const EgressPort> ports, Priority priority, Time now) {
    waiting_queue_pairs_ += one_more ? 1 : -1;
    if (waiting_queue_pairs_ == (one_more ? 1 : 0))
      add_readings(delays_, one_more ? -1 : 1, ports, priority, now);
  }

  [[nodiscard]] Delays until(Time now, std::span<const EgressPort> ports, Priority priority) const {
    Delays delays = delays_;
    if (waiting_queue_pairs_ > 0) add_readings(delays, 1, ports, priority, now);
    return delays;
  }

  void count_resend(Bytes payload) { resent_ += payload; }
  /// Timeouts that ran side by side count once.
  void count_timeout(Time length, Time now) {
    timed_out_ += now - later(now - length, last_timeout_);
    last_timeout_ = now;
  }
  [[nodiscard]] Bytes resent() const { return resent_; }
  [[nodiscard]] Time timed_out() const { return timed_out_; }

 private:
  static void add_readings(Delays& delays, int sign, std::span<const EgressPort> ports, Priority priority,
                           Time now) {
    for (const EgressPort& port : ports) {
      const Time idle = port.time_idle(now);
      delays.waiting += sign * (idle + port.counters().busy) / std::ssize(ports);
      delays.paused += sign * port.time_paused(now, priority) / std::ssize(ports);
      delays.idle += sign * idle / std::ssize(ports);
    }
  }

  int waiting_queue_pairs_ = 0;
  Delays delays_;
  Bytes resent_ = 0;
  Time timed_out_{};
  Time last_timeout_{};
};

}  // namespace sluice
