#pragma once

#include <functional>

#include "switch/policy/watchdog_settings.hpp"
#include "wire/egress_port.hpp"

namespace sluice {

/// Finds queues that a pause storm or a deadlock holds, as SONiC's PFC watchdog does. It polls, but only
/// while some port is paused or in a storm.
class Watchdog {
 public:
  Watchdog(const WatchdogSettings& settings, PriorityMask lossless, std::size_t ports);

  [[nodiscard]] Time next_due() const { return next_poll_; }
  /// Some port may have been paused.
  void wake(Time now) { next_poll_ = earlier(next_poll_, (now / period_ + 1) * period_); }

  using OnChange = std::function<void(PortId, Priority, bool in_storm)>;
  void poll(std::span<EgressPort> ports, Time now, const OnChange& on_change);

  [[nodiscard]] bool drops_any() const {
    return settings_.action == WatchdogSettings::Action::kDrop && storms_ > 0;
  }
  [[nodiscard]] bool drops(PortId port, Priority priority) const {
    return drops_any() && queues_[port][priority].in_storm;
  }

 private:
  struct Watched {
    bool in_storm = false;
    Time since = kNever;  // it has had frames waiting; or in a storm, it has seen no pause
    std::int64_t pauses = 0;
  };

  bool changes(Watched& queue, const EgressPort& port, Priority priority, Time now) const;

  WatchdogSettings settings_;
  PriorityMask lossless_;
  Time period_;
  Time next_poll_ = kNever;
  int storms_ = 0;
  std::vector<PerPriority<Watched>> queues_;
};

}  // namespace sluice
