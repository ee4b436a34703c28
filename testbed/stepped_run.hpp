#pragma once

#include "analysis/results.hpp"
#include "engine/packet/virtual_clock.hpp"
#include "scenario/section.hpp"

namespace sluice {

/// A run on the virtual clock that its caller advances, reads and changes.
class SteppedRun {  // NOLINT(clang-analyzer-optin.performance.Padding): members are in the order of need
 public:
  /// Counters run from the start.
  struct PortReading {
    std::string node;
    PortId port;
    std::string peer;
    Rate rate;
    Bytes queued;
    Bytes sent;
    std::int64_t marks;
    std::int64_t pauses;
    std::int64_t drops;
  };

  struct FlowReading {
    std::string job;
    HostId from;
    HostId to;
    std::uint32_t channel;
    Rate allowed;
    std::optional<Bytes> window;
    Bytes acknowledged;
    bool has_work;
  };

  /// It changes the settings of the experiment's controllers in place. `observer` must outlive it.
  SteppedRun(Experiment experiment, Observer& observer);

  /// Does nothing once the run has ended.
  void advance(Time by);
  /// KEY=VALUE, under switch, node.SWITCH.switch or cc. Throws InputError, and then changes nothing.
  void set(const std::vector<std::string>& assignments);

  [[nodiscard]] Time now() const { return clock_->now(); }
  [[nodiscard]] const std::optional<Outcome>& outcome() const { return outcome_; }
  /// Of the switches.
  [[nodiscard]] std::vector<PortReading> ports() const;
  [[nodiscard]] std::vector<FlowReading> flows() const;
  [[nodiscard]] NicCounters nic_totals() const;

  /// The last call. A run that has not ended counts as interrupted.
  RunResult finish();

 private:
  void check_controllers(const Section& tables) const;
  void change_controllers(const Section& tables);

  Experiment experiment_;
  VirtualEngine engine_;
  Fabric fabric_;
  std::optional<VirtualClock> clock_;
  std::vector<std::shared_ptr<const SwitchSettings>> switches_;                    // by node
  std::map<std::string, std::set<std::shared_ptr<const Algorithm>>> controllers_;  // of the jobs, by name
  std::optional<Outcome> outcome_;
};

}  // namespace sluice
