// A scenario's [[fault]]s: each drops, marks, delays or corrupts one packet of each flow.
#include <map>

#include "switch/policy/flow_hash.hpp"
#include "switch/policy/switch_agent.hpp"

namespace sluice {
namespace {

class ScriptedFaults final : public SwitchAgent {
 public:
  explicit ScriptedFaults(std::vector<FaultRule> rules) : rules_(std::move(rules)) {}

  [[nodiscard]] bool sees_every_packet() const override { return true; }

  Verdict on_packet(Packet& packet, SwitchServices& services) override {
    if (!packet.is_roce()) return Verdict::kPass;
    Time delay{};
    // What is dropped on the way in never reaches the next link.
    for (const bool at_ingress : {true, false}) {
      bool is_dropped = false;
      for (const FaultRule& rule : rules_) {
        if (rule.at_ingress != at_ingress || !is_its_turn(rule, packet) || is_dropped) continue;
        is_dropped = rule.action == FaultRule::Action::kDrop;
        delay += act(rule, packet, services);
      }
      if (is_dropped) return Verdict::kTaken;
    }
    if (delay == Time{}) return Verdict::kPass;
    services.hold(packet, packet.now + delay);
    return Verdict::kTaken;
  }

 private:
  static constexpr std::size_t kMostFlows = 65536;

  /// Counts the packet, if the rule is about such packets.
  bool is_its_turn(const FaultRule& rule, const Packet& packet) {
    const std::uint32_t qp = packet.bth().destination_qp();
    if (rule.port != (rule.at_ingress ? packet.ingress : packet.egress) || rule.qp.value_or(qp) != qp ||
        rule.counts_control != is_control(packet.bth().opcode))
      return false;
    // A flow is a queue pair, whatever source ports it sprays over.
    Layout without_ports = packet.layout;
    without_ports.ports = 0;
    const std::tuple flow{&rule, flow_hash(packet.frame.data(), without_ports, 0), qp};
    return (counts_.size() < kMostFlows || counts_.contains(flow)) && ++counts_[flow] == rule.packet;
  }

  /// Returns by how much it delays the packet.
  static Time act(const FaultRule& rule, Packet& packet, SwitchServices& services) {
    PortCounters& counters = services.counters(rule.port);
    switch (rule.action) {
      case FaultRule::Action::kDelay:
        return rule.delay;
      case FaultRule::Action::kDrop:
        counters.count_drop(DropCause::kScripted);
        break;
      case FaultRule::Action::kMark:
        if (mark_congestion(packet.frame.data(), packet.layout)) ++counters.ecn_marks;
        break;
      case FaultRule::Action::kCorrupt:
        services.spell_out(packet);
        ++packet.frame.stored.back();  // in the ICRC, so that the frame still finds its way
    }
    return {};
  }

  std::vector<FaultRule> rules_;
  std::map<std::tuple<const FaultRule*, std::uint64_t, std::uint32_t>, std::int64_t> counts_;
};

}  // namespace

std::unique_ptr<SwitchAgent> make_scripted_faults(std::vector<FaultRule> rules) {
  return std::make_unique<ScriptedFaults>(std::move(rules));
}

}  // namespace sluice
