#include "testbed/control/lldp_watch.hpp"

#include <fmt/format.h>

#include "switch/policy/agents/lldp_agent.hpp"
#include "wire/format/lldp_text.hpp"

namespace sluice {
namespace {

const LldpNeighbour* find_same(const std::vector<LldpNeighbour>& all, const LldpNeighbour& one) {
  const auto found = std::ranges::find_if(
      all, [&](const LldpNeighbour& each) { return each.said.has_same_sender(one.said); });
  return found != all.end() ? &*found : nullptr;
}

}  // namespace

LldpWatch::LldpWatch(const RunningFabric& running) : running_(running) {
  const Experiment& experiment = running.fabric.experiment();
  for (const auto& [host, port] : experiment.ports) {
    if (!port.switch_device) continue;
    const LinkEnd end = ends_.emplace_back(experiment.topology.peer_of({host, 0}));
    ports_.push_back({experiment.topology.name_of(end.node), end.port, experiment.topology.name_of(host)});
  }
}

const std::vector<PortNeighbours>& LldpWatch::tend() {
  std::vector<bool> has_carrier;
  has_carrier.reserve(ends_.size());
  for (const LinkEnd end : ends_) has_carrier.push_back(running_.report_on(end).is_up);
  std::vector<LldpRecord> records(ends_.size());
  running_.mailbox.send([&](NodeId node, Time now) {
    Switch& device = running_.fabric.switch_at(node);
    device.change_agent<LldpAgent>([&](LldpAgent& lldp) {
      for (std::size_t index = 0; index < ends_.size(); ++index) {
        if (ends_[index].node != node) continue;
        const PortId port = ends_[index].port;
        lldp.set_carrier(port, has_carrier[index] && device.ports()[port].is_up(), now);
        records[index] = lldp.record(port, device.settings(), now);
      }
    });
  });
  for (std::size_t index = 0; index < ports_.size(); ++index) {
    std::vector<LldpNeighbour>& present = records[index].neighbours;
    std::erase_if(present, [](const LldpNeighbour& each) { return !each.is_present; });
    log_changes(ports_[index], present);
    ports_[index].neighbours = std::move(present);
  }
  return ports_;
}

void LldpWatch::log_changes(const PortNeighbours& before, const std::vector<LldpNeighbour>& present) const {
  Observer& observer = running_.observer;
  for (const LldpNeighbour& each : before.neighbours) {
    if (find_same(present, each) == nullptr)
      observer.inform(fmt::format(R"({}'s LLDP neighbour "{}" has gone)", before.peer, each.said.name()));
  }
  for (const LldpNeighbour& each : present) {
    const LldpNeighbour* const known = find_same(before.neighbours, each);
    if (known == nullptr || known->said.name() != each.said.name())
      observer.inform(fmt::format("{}'s LLDP neighbour is {}", before.peer, describe_sender(each.said)));
    const std::string name = fmt::format(R"({} ("{}"))", before.peer, each.said.name());
    for (const std::string& mismatch : each.mismatches) {
      if (known == nullptr || std::ranges::count(known->mismatches, mismatch) == 0)
        observer.warn(fmt::format("DCBX mismatch: {} {}", name, mismatch));
    }
    if (known != nullptr && !known->mismatches.empty() && each.mismatches.empty())
      observer.inform(name + " has no DCBX mismatch any more");
  }
}

}  // namespace sluice
