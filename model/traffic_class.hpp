// What the switches will make of a NIC's frames, without sending any.
#pragma once

#include "model/experiment.hpp"

namespace sluice {

struct TrafficClass {
  Priority priority;  ///< at the NIC, and in the tag
  unsigned dscp;
  bool is_tagged;

  [[nodiscard]] Priority queue_at(const SwitchSettings& settings) const {
    const Classifier classifier = settings.classifier();
    if (classifier.trust == Trust::kDscp) return classifier.priority_of_dscp[dscp];
    return classifier.priority_of_tag[is_tagged ? priority : 0];
  }

  auto operator<=>(const TrafficClass&) const = default;
};

inline TrafficClass data_class(const NicSettings& nic, Priority priority) {
  return {priority, nic.dscp_for(priority), nic.vlan.has_value()};
}

/// Of CNPs, and of MRC's answers.
inline TrafficClass control_class(const NicSettings& nic) {
  return {static_cast<Priority>(nic.cnp_priority), static_cast<unsigned>(nic.cnp_dscp), nic.vlan.has_value()};
}

/// The first switch that moves a flow's packets between paths one by one.
inline std::optional<NodeId> spraying_switch(const Experiment& experiment) {
  for (const NodeId node : experiment.topology.switch_nodes()) {
    if (experiment.switches[node]->balance->sprays && experiment.routes[node]->has_choice()) return node;
  }
  return std::nullopt;
}

}  // namespace sluice
