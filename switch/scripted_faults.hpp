#pragma once

#include <map>
#include <optional>
#include <vector>

#include "switch/policy/fault_rule.hpp"
#include "switch/policy/forwarder.hpp"
#include "wire/frame.hpp"

namespace sluice {

class ScriptedFaults {
 public:
  explicit ScriptedFaults(std::vector<FaultRule> rules) : rules_(std::move(rules)) {}

  [[nodiscard]] bool empty() const { return rules_.empty(); }

  /// Counts the frame, and calls `act` with each rule whose packet it is. False if one of them drops it.
  template <class Act>
  bool apply(const Frame& frame, Layout layout, PortId ingress, PortId egress, Act act) {
    if (layout.bth == 0) return true;
    // A flow is a queue pair, whatever source ports it sprays over.
    Layout without_ports = layout;
    without_ports.ports = 0;
    const Packet packet{flow_hash(frame.data(), without_ports, 0),
                        destination_qp_in(frame.data() + layout.bth),
                        is_control(Opcode{frame.data()[layout.bth]})};
    // What is dropped on the way in never reaches the next link.
    return apply_at(ingress, true, packet, act) && apply_at(egress, false, packet, act);
  }

 private:
  static constexpr std::size_t kMostFlows = 65536;
  using Flow = std::tuple<const FaultRule*, std::uint64_t, std::uint32_t>;

  struct Packet {
    std::uint64_t addresses;
    std::uint32_t qp;
    bool is_control;
  };

  template <class Act>
  bool apply_at(PortId port, bool is_ingress, const Packet& packet, Act act) {
    bool is_dropped = false;
    for (const FaultRule& rule : rules_) {
      if (rule.at_ingress != is_ingress || rule.port != port || rule.qp.value_or(packet.qp) != packet.qp ||
          rule.counts_control != packet.is_control)
        continue;
      const Flow flow{&rule, packet.addresses, packet.qp};
      if (counts_.size() == kMostFlows && !counts_.contains(flow)) continue;
      if (++counts_[flow] != rule.packet || is_dropped) continue;
      act(rule);
      is_dropped = rule.action == FaultRule::Action::kDrop;
    }
    return !is_dropped;
  }

  std::vector<FaultRule> rules_;
  std::map<Flow, std::int64_t> counts_;
};

}  // namespace sluice
