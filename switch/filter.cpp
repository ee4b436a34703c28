// The stage that can keep a frame from its port: partitions, priorities that are being dropped, and agents.
#include "switch/switch.hpp"

namespace sluice {

[[gnu::noinline]] bool Switch::passes_filters(Metadata& meta, Frame& frame) {
  const Packet packet{meta, frame};
  return passes_port(Direction::kIn, packet) && passes_port(Direction::kOut, packet) &&
         passes_agents(&SwitchAgent::on_packet, meta, frame);
}

bool Switch::passes_port(Direction direction, const Packet& packet) {
  const PortId port = direction == Direction::kIn ? packet.ingress : packet.egress;
  const auto allows = direction == Direction::kIn ? &PartitionTable::may_send : &PartitionTable::may_receive;
  const PartitionTable* const keys = packet.is_roce() && !partitions_.empty() ? partitions_[port] : nullptr;
  const bool is_stranger = keys != nullptr && !(keys->*allows)(packet.bth().partition);
  if (!is_stranger && !contains(dropped_priorities_[port], packet.priority)) return true;
  count_drop({port, packet.priority}, direction, is_stranger ? DropCause::kPartition : DropCause::kWatchdog);
  return false;
}

/// Until one of them takes the frame.
bool Switch::passes_agents(SwitchAgent::Verdict (SwitchAgent::*hook)(Packet&, SwitchServices&),
                           Metadata& meta, Frame& frame) {
  if (policies_.agents.empty()) return true;
  Packet packet{meta, frame};
  Frame* const outer = std::exchange(with_agent_, &frame);  // a frame that an agent sends comes here too
  const bool passes = std::ranges::all_of(policies_.agents, [&](const std::unique_ptr<SwitchAgent>& agent) {
    return (*agent.*hook)(packet, *this) == SwitchAgent::Verdict::kPass;
  });
  with_agent_ = outer;
  meta.egress = packet.egress;
  plan_events();
  return passes;
}

}  // namespace sluice
