// A scenario's [[fault]]s: each drops, marks, delays or corrupts one packet of each flow.
#include <map>
#include <set>

#include "switch/policy/agents/fault_action.hpp"
#include "switch/policy/flow_hash.hpp"
#include "wire/format/ip_packet.hpp"

namespace sluice {
namespace {

class ScriptedFaults final : public SwitchAgent {
 public:
  ScriptedFaults(std::vector<FaultRule> rules, bool skips_probes)
      : rules_(std::move(rules)), skips_probes_(skips_probes) {}

  [[nodiscard]] bool sees_every_packet() const override { return true; }

  Verdict on_packet(Packet& packet, SwitchServices& services) override {
    if (!packet.is_roce() || (skips_probes_ && is_about_probe(packet))) return Verdict::kPass;
    Time delay{};
    // What is dropped on the way in never reaches the next link.
    for (const bool at_ingress : {true, false}) {
      bool is_dropped = false;
      for (const FaultRule& rule : rules_) {
        if (rule.at_ingress != at_ingress || !is_its_turn(rule, packet) || is_dropped) continue;
        is_dropped = rule.action == FaultRule::Action::kDrop;
        delay += carry_out(rule, packet, services);
      }
      if (is_dropped) return Verdict::kTaken;
    }
    if (delay == Time{}) return Verdict::kPass;
    services.hold(packet, packet.now + delay);
    return Verdict::kTaken;
  }

 private:
  static constexpr std::size_t kMostFlows = 65536;

  /// An answer repeats its probe's sequence number, which is the one before the first packet's.
  bool is_about_probe(const Packet& packet) {
    const std::optional<RocePacket> roce = RocePacket::parse(packet.frame, packet.layout);
    if (!roce) return false;
    const IpPacket ip(packet.frame, packet.layout);  // a router changes the MAC addresses
    const std::uint32_t psn = roce->psn().bits();
    if (roce->is_probe() && probes_.size() < kMostFlows) probes_.emplace(ip.source(), ip.destination(), psn);
    return roce->is_probe() || (is_control(roce->opcode()) && roce->opcode() != Opcode::kCnp &&
                                probes_.contains({ip.destination(), ip.source(), psn}));
  }

  /// Counts the packet, if the rule is about such packets.
  bool is_its_turn(const FaultRule& rule, const Packet& packet) {
    if (!is_subject_to(rule, packet)) return false;
    const std::uint32_t qp = packet.bth().destination_qp();
    // A flow is a queue pair, whatever source ports it sprays over.
    Layout without_ports = packet.layout;
    without_ports.ports = 0;
    const std::tuple flow{&rule, flow_hash(packet.frame.data(), without_ports, 0), qp};
    return (counts_.size() < kMostFlows || counts_.contains(flow)) && ++counts_[flow] == rule.packet;
  }

  std::vector<FaultRule> rules_;
  bool skips_probes_;
  std::set<std::tuple<IpAddress, IpAddress, std::uint32_t>> probes_;
  std::map<std::tuple<const FaultRule*, std::uint64_t, std::uint32_t>, std::int64_t> counts_;
};

}  // namespace

std::unique_ptr<SwitchAgent> make_scripted_faults(std::vector<FaultRule> rules, bool skips_probes) {
  return std::make_unique<ScriptedFaults>(std::move(rules), skips_probes);
}

}  // namespace sluice
