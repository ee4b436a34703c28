#pragma once

#include "switch/policy/switch_agent.hpp"

namespace sluice {

/// Whether the RoCE packet is on the rule's link, and of the kind that it counts.
inline bool is_subject_to(const FaultRule& rule, const Packet& packet) {
  const std::uint32_t qp = packet.bth().destination_qp();
  return rule.port == (rule.at_ingress ? packet.ingress : packet.egress) && rule.qp.value_or(qp) == qp &&
         rule.counts_control == is_control(packet.bth().opcode);
}

/// Counts a drop, or changes the packet. Returns by how much it is to be delayed.
inline Time carry_out(const FaultRule& rule, Packet& packet, SwitchServices& services) {
  const QueueId queue{rule.port, packet.priority};
  switch (rule.action) {
    case FaultRule::Action::kDelay:
      return rule.delay;
    case FaultRule::Action::kDrop:
      services.count_drop(queue, rule.at_ingress ? Direction::kIn : Direction::kOut, DropCause::kScripted);
      break;
    case FaultRule::Action::kMark:
      if (mark_congestion(packet.frame.data(), packet.layout)) services.count_mark(queue);
      break;
    case FaultRule::Action::kCorrupt:
      services.spell_out(packet);
      ++packet.frame.stored.back();  // in the ICRC, so that the frame still finds its way
  }
  return {};
}

}  // namespace sluice
