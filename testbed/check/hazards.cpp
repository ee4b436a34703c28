// The fabric as a whole: its capacity, reordering, and what the scenario does to it.
#include <fmt/format.h>

#include "core/quantity.hpp"
#include "testbed/check/inspection.hpp"
#include "testbed/fabric/path_model.hpp"

namespace sluice {
namespace {

void inspect_capacity(const Topology& topology, Inspection& inspection) {
  const std::vector<std::uint32_t> tiers = topology.tiers();
  bool has_uplinks = false;
  for (const NodeId node : topology.switch_nodes()) {
    double down = 0;
    double up = 0;
    for (PortId port = 0; port < topology.port_count(node); ++port)
      (tiers[topology.peer_of({node, port}).node] < tiers[node] ? down : up) +=
          topology.link_at({node, port}).rate.as_double() / 1e9;
    if (up == 0 || down == 0) continue;
    has_uplinks = true;
    inspection.add(
        "oversubscription", down > up * (1 + 1e-9) ? Safety::kWarning : Safety::kOk,
        fmt::format("{:g} Gb/s towards hosts / {:g} Gb/s onwards = {:.3g}:1.", down, up, down / up),
        topology.name_of(node));
  }
  if (!has_uplinks) inspection.add("oversubscription", Safety::kOk, "there are no uplinks.");
}

void inspect_reordering(const Experiment& experiment, Inspection& inspection) {
  const std::optional<NodeId> sprayer = spraying_switch(experiment);
  const bool has_choices =
      experiment.topology.plane_count() > 1 ||
      std::ranges::any_of(experiment.routes, [](const auto& table) { return table && table->has_choice(); });
  const bool has_flowlets = has_choices && std::ranges::any_of(experiment.switches, [](const auto& settings) {
                              return settings && settings->balance == Balance::kFlowlet;
                            });
  bool is_fine = true;
  for (const SenderKind& sender : senders_of(experiment)) {
    const bool nic_sprays = has_choices && sender.nic->paths->needs().sprays;
    if (!sender.goes_back_n() || !(sprayer || nic_sprays || has_flowlets)) continue;
    is_fine = false;
    const std::string cause = sprayer
                                  ? experiment.topology.name_of(*sprayer) + " spreads its packets over paths"
                              : nic_sprays ? "its NIC spreads its packets over paths"
                                           : "flowlets may overtake each other";
    inspection.add("reordering", sprayer || nic_sprays ? Safety::kUnsafe : Safety::kWarning,
                   fmt::format("{} uses rc, which takes reordering for loss, and {}. Use rc-ooo or mrc.",
                               sender.name, cause));
  }
  if (is_fine)
    inspection.add("reordering", Safety::kOk,
                   "no packets are sprayed into a transport that needs them in order.");
}

void inspect_faults(const Experiment& experiment, PriorityMask lossless, Inspection& inspection) {
  const auto add = [&](const char* what) {
    inspection.add("faults", lossless != 0 ? Safety::kUnsafe : Safety::kWarning,
                   fmt::format("{}, and flow control cannot prevent those drops.", what));
  };
  if (std::ranges::any_of(experiment.topology.links(), [](const Link& link) { return link.loss > 0; }) ||
      std::ranges::any_of(experiment.events, [](const LinkEvent& event) { return event.change.loss > 0; }))
    add("the scenario makes links lose frames");
  if (std::ranges::any_of(experiment.events, [](const LinkEvent& event) { return event.change.up == false; }))
    add("the scenario takes links down");
  for (const auto& entry : experiment.faults) {
    if (std::ranges::any_of(entry.second,
                            [](const FaultRule& rule) { return rule.action != FaultRule::Action::kMark; }))
      add("a [[fault]] drops, delays or corrupts a frame");
  }
}

void inspect_watchdogs(const Experiment& experiment, PriorityMask lossless, Inspection& inspection) {
  const bool has_storm = std::ranges::any_of(
      experiment.events, [](const LinkEvent& event) { return event.change.storm.has_value(); });
  if (has_storm)
    inspection.add(
        "faults", Safety::kUnsafe,
        "the scenario has a pause storm, which either blocks other hosts or makes a watchdog drop.");
  Rate slowest = kFastestLink;
  for_each_priority(lossless, [&](Priority lane) {
    slowest = std::min(slowest, PathModel(experiment).slowest_rate(lane));
  });
  Bytes largest = 0;
  for (const auto& settings : experiment.switches)
    largest = std::max(largest, settings ? settings->buffer.size : 0);
  const Time drain = slowest.time_for(largest);
  for (const NodeId node : experiment.topology.switch_nodes()) {
    const WatchdogSettings& watchdog = experiment.switches[node]->watchdog;
    if (!watchdog.acts()) continue;
    inspection.add("watchdog", watchdog.detect > drain ? Safety::kOk : Safety::kUnsafe,
                   fmt::format("it acts after {}, and a full buffer drains in {} / {} = {}{}.",
                               format_time(watchdog.detect), format_size(largest), format_rate(slowest),
                               approximate_time(drain),
                               watchdog.detect > drain ? "" : ", so congestion alone may set it off"),
                   experiment.topology.name_of(node));
  }
}

}  // namespace

void inspect_hazards(const Experiment& experiment, Inspection& inspection) {
  inspect_capacity(experiment.topology, inspection);
  inspect_reordering(experiment, inspection);
  PriorityMask lossless = 0;
  for (const auto& settings : experiment.switches)
    lossless |= settings ? settings->buffer.lossless_mask() : 0;
  inspect_faults(experiment, lossless, inspection);
  if (lossless != 0) inspect_watchdogs(experiment, lossless, inspection);
}

}  // namespace sluice
