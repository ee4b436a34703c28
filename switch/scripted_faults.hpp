#pragma once

#include <map>
#include <optional>
#include <vector>

#include "switch/forwarder.hpp"

namespace sluice {

/// Picks out one packet of each RoCE flow that enters or leaves by a port.
struct FaultRule {
  enum class Action { kDrop, kMark, kDelay, kCorrupt };

  Action action = Action::kDrop;
  std::int64_t packet = 1;      ///< from 1
  bool counts_control = false;  ///< ACKs and CNPs, in place of the rest
  std::optional<std::uint32_t> qp{};
  Time delay = 10us;
  PortId port = 0;
  bool at_ingress = true;
};

class ScriptedFaults {
 public:
  explicit ScriptedFaults(std::vector<FaultRule> rules) : rules_(std::move(rules)) {}

  [[nodiscard]] bool empty() const { return rules_.empty(); }

  /// Counts the frame, and gives the first rule whose packet it is, or null.
  const FaultRule* match(const std::uint8_t* frame, Layout layout, PortId ingress, PortId egress) {
    if (layout.bth == 0) return nullptr;
    const std::uint32_t qp = destination_qp_in(frame + layout.bth);
    const FaultRule* chosen = nullptr;
    for (const FaultRule& rule : rules_) {
      if (rule.port != (rule.at_ingress ? ingress : egress) || rule.qp.value_or(qp) != qp ||
          rule.counts_control != is_control(Opcode{frame[layout.bth]})) {
        continue;
      }
      const Flow flow{&rule, flow_hash(frame, layout, 0), qp};
      if (counts_.size() == kMostFlows && !counts_.contains(flow)) continue;
      if (++counts_[flow] == rule.packet && chosen == nullptr) chosen = &rule;
    }
    return chosen;
  }

 private:
  static constexpr std::size_t kMostFlows = 65536;
  using Flow = std::tuple<const FaultRule*, std::uint64_t, std::uint32_t>;

  std::vector<FaultRule> rules_;
  std::map<Flow, std::int64_t> counts_;
};

}  // namespace sluice
