#pragma once

#include "traffic-gen/records/sender_record.hpp"
#include "wire/egress_port.hpp"

namespace sluice {

/// What held up one rank's data at its NIC. It looks at the ports only when the rank begins to have data
/// waiting, and when it ceases to, so it costs nothing for each packet.
class StallCounters {
 public:
  /// A queue pair's data now waits for the ports `after`, in place of those `before`.
  void change_waiting(unsigned before, unsigned after, std::span<const EgressPort> ports, Priority priority,
                      Time now) {
    accounts_.resize(ports.size());
    for (std::size_t plane = 0; plane < ports.size(); ++plane) {
      if (((before ^ after) >> plane & 1U) == 0) continue;
      const bool one_more = (after >> plane & 1U) != 0;
      Account& account = accounts_[plane];
      account.waiting_queue_pairs += one_more ? 1 : -1;
      if (account.waiting_queue_pairs == (one_more ? 1 : 0))
        add_readings(account.delays, one_more ? -1 : 1, ports[plane], priority, now);
    }
  }

  /// The stalls are those of the port that stood still longest. One that no queue pair could use does not
  /// count.
  [[nodiscard]] SenderRecord record(Time now, std::span<const EgressPort> ports, Priority priority) const {
    StallTimes worst;
    for (std::size_t plane = 0; plane < accounts_.size(); ++plane) {
      StallTimes delays = accounts_[plane].delays;
      if (accounts_[plane].waiting_queue_pairs > 0) add_readings(delays, 1, ports[plane], priority, now);
      if (std::pair(delays.idle, delays.waiting) > std::pair(worst.idle, worst.waiting)) worst = delays;
    }
    worst.timing_out = shut_by_loss_;
    return {worst, acknowledged_, 0, resending_, timed_out_, longest_timeout_};
  }

  void count_acknowledged(Bytes payload) { acknowledged_ += payload; }
  void count_resend(Time on_the_wire) { resending_ += on_the_wire; }
  /// Timeouts that ran side by side count once. For `shut_for` of it, the queue pair had data but no window.
  void count_timeout(Time length, Time shut_for, Time now) {
    const Time more = now - later(now - length, last_timeout_);
    timed_out_ += more;
    shut_by_loss_ += earlier(shut_for, more);
    last_timeout_ = now;
    longest_timeout_ = later(longest_timeout_, length);
  }

  [[nodiscard]] Bytes acknowledged() const { return acknowledged_; }

 private:
  struct Account {
    int waiting_queue_pairs = 0;
    StallTimes delays;
  };

  static void add_readings(StallTimes& delays, int sign, const EgressPort& port, Priority priority,
                           Time now) {
    const Time idle = port.time_idle(now);
    delays.waiting += sign * (idle + port.counters().busy);
    delays.paused += sign * port.time_held_back(priority, now);
    delays.skipped += sign * port.time_skipped(priority);
    delays.idle += sign * idle;
  }

  Bytes acknowledged_ = 0;
  std::vector<Account> accounts_;  // by plane
  Time resending_{};
  Time shut_by_loss_{};
  Time timed_out_{};
  Time longest_timeout_{};
  Time last_timeout_{};
};

}  // namespace sluice
