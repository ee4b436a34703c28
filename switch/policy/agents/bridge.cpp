// What makes a subnet of the fabric for other people's hosts: learned addresses, and flooding.
#include "switch/policy/switch_agent.hpp"

namespace sluice {
namespace {

/// 01:80:C2:00:00:0x, such as spanning tree and LACP, which no bridge may pass on.
bool is_link_local(const MacAddress& mac) { return as_number(mac) >> 4U == 0x0180C200000; }

class Bridge final : public SwitchAgent {
 public:
  Verdict on_lookup_miss(Packet& packet, SwitchServices& services) override {
    const EthernetHeader& ethernet = ethernet_of(packet.frame.data());
    if (is_group_address(ethernet.source)) {
      services.count_drop({packet.ingress, packet.priority}, Direction::kIn, DropCause::kMalformed);
      return Verdict::kTaken;
    }
    const FabricTag tag = services.tag();
    services.addresses().learn(ethernet.source, tag.origin, packet.now);
    if (is_link_local(ethernet.destination)) return Verdict::kTaken;

    HostId destination = host_with_mac(ethernet.destination);
    if (!services.is_host(destination))
      destination = services.addresses().find(ethernet.destination, packet.now);
    if (destination == kNoHost || tag.is_flooded || !services.joins(tag.origin, destination)) {
      flood(packet, tag, services);
      return Verdict::kTaken;
    }
    if (destination != tag.origin) packet.egress = services.port_towards(destination, packet);
    return Verdict::kPass;
  }

 private:
  /// A flood that starts here, in mid-fabric, must also go back the way that the frame came.
  static void flood(Packet packet, FabricTag tag, SwitchServices& services) {
    for (const PortId egress : services.flood_ports()) {
      if ((tag.is_flooded && egress == packet.ingress) || egress == services.port_of(tag.origin)) continue;
      if (const HostId host = services.host_at(egress); host != kNoHost && !services.joins(tag.origin, host))
        continue;
      packet.egress = egress;
      services.send(packet, {tag.origin, true});
    }
  }
};

}  // namespace

std::unique_ptr<SwitchAgent> make_bridge() { return std::make_unique<Bridge>(); }

}  // namespace sluice
