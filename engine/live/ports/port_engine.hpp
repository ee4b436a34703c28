#pragma once

#include "engine/live/mailbox.hpp"
#include "engine/live/ports/port_set.hpp"
#include "engine/rendezvous/rendezvous.hpp"

namespace sluice {

/// What the control plane gets of a run.
struct RunningFabric {
  Fabric& fabric;  ///< its nodes may be touched only through the mailbox
  Mailbox& mailbox;
  std::function<DeviceReport(LinkEnd)> report_on;
  std::function<void(const Change&)> record_change;
  std::function<WindowLoop&(NodeId)> loop_of;  ///< likewise only through the mailbox
  Observer& observer;
};

/// Runs the switches, or some of the hosts, on DPDK devices. It starts EAL, so a process has one run.
class PortEngine final : public Engine {
 public:
  struct Options {
    PortSet::Options ports;
    std::optional<RendezvousTerms> rendezvous{};  ///< without one, ranks find each other by probes
    /// Called just before the lcores start, and with null once they have stopped.
    std::function<void(const RunningFabric*)> offer_controls{};
  };

  explicit PortEngine(Options options) : options_(std::move(options)) {}

  /// Hosts run until their ranks finish; switches, until the observer or run.limit ends it.
  RunRecord run(const Experiment& experiment, const Recording& recording, Observer& observer) override;

 private:
  RunRecord run_on_ports(const Experiment& experiment, const Recording& recording, Observer& observer,
                         Rendezvous* rendezvous);
  LiveOutcome drive(Fabric& fabric, PortSet& ports, Observer& observer, Rendezvous* rendezvous);

  Options options_;
  std::vector<Change> changes_;
};

}  // namespace sluice
