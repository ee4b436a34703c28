#include "switch/routing/router.hpp"

#include "switch/policy/switch_settings.hpp"

namespace sluice {
namespace {

// Linux's icmp_msgs_per_sec and icmp_msgs_burst.
constexpr Time kBetweenIcmpErrors = 1ms;
constexpr int kIcmpErrorBurst = 50;

std::optional<int> vlan_of(const Packet& packet) {
  if (!packet.layout.is_tagged) return std::nullopt;
  return header_at<VlanTag>(packet.frame.data(), kEthernetSize).control & 0x0FFF;
}

}  // namespace

HostAddress Router::address_in(Subnets::Id subnet) const {
  const Gateway& gateway = subnets_->gateways[subnet];
  return {gateway_mac(subnet), gateway.ipv4.value_or(InterfaceAddress{}).address.v4(),
          gateway.ipv6.value_or(InterfaceAddress{}).address.v6()};
}

Subnets::Id Router::subnet_with(const IpAddress& address) const {
  const std::vector<Gateway>& gateways = subnets_->gateways;
  const auto found = std::ranges::find_if(gateways, [&](const Gateway& each) {
    const std::optional<InterfaceAddress>& own = each.like(address);
    return own && own->is_in_subnet(address);
  });
  return found != gateways.end() ? static_cast<Subnets::Id>(found - gateways.begin()) : Subnets::kNotRouted;
}

SwitchAgent::Verdict Router::on_lookup_miss(Packet& packet, SwitchServices& services) {
  const HostId origin = services.tag().origin;
  const EthernetHeader& ethernet = ethernet_of(packet.frame.data());
  if (subnets_->is_gateway(origin) || is_group_address(ethernet.source)) return Verdict::kPass;
  // The bridge would learn that the gateway is behind that cable.
  if (as_number(ethernet.source) - as_number(gateway_mac(0)) < subnets_->gateways.size()) {
    refuse(packet, origin, DropCause::kMalformed, std::nullopt, services);
    return Verdict::kTaken;
  }
  const Subnets::Id subnet = subnets_->of(origin);
  if (subnet == Subnets::kNotRouted) return Verdict::kPass;

  const bool is_for_gateway = ethernet.destination == gateway_mac(subnet);
  if (!is_for_gateway && !is_group_address(ethernet.destination)) return Verdict::kPass;
  services.addresses().learn(ethernet.source, origin, packet.now);
  if (!packet.is_roce()) {
    if (const std::optional<NeighbourClaim> claim = neighbour_claim(packet.frame.stored, packet.layout))
      return hear_neighbour(*claim, packet, services);
  }
  if (!is_for_gateway) return Verdict::kPass;
  route(packet, origin, services);
  return Verdict::kTaken;
}

SwitchAgent::Verdict Router::hear_neighbour(const NeighbourClaim& claim, const Packet& packet,
                                            SwitchServices& services) {
  const FabricTag tag = services.tag();
  const Subnets::Id subnet = subnets_->of(tag.origin);
  const Gateway& gateway = subnets_->gateways[subnet];
  const bool asks_for_gateway = claim.wanted && gateway.has_address(*claim.wanted);
  if (asks_for_gateway && !tag.is_flooded)
    send(answer_neighbour(packet.frame.stored, packet.layout, address_in(subnet), true), subnet,
         packet.ingress, packet.now, services);

  // As in RFC 826, what others ask each other only brings an entry up to date.
  if ((asks_for_gateway || neighbours_.cares_about(claim.address)) && gateway.has_host(claim.address) &&
      !gateway.has_address(claim.address) && !is_group_address(claim.mac)) {
    for (NeighbourTable::Waiting& each :
         neighbours_.learn(claim.address, {claim.mac, tag.origin, packet.now}))
      pass_on_waiting(std::move(each), subnet, claim.mac, packet.now, services);
  }

  if (is_group_address(ethernet_of(packet.frame.data()).destination)) return Verdict::kPass;
  for (Packet copy = packet; const PortId egress : services.flood_ports()) {
    copy.egress = egress;
    if (egress != packet.ingress && services.host_at(egress) == kNoHost)
      services.send(copy, {tag.origin, true});
  }
  return Verdict::kTaken;
}

void Router::route(const Packet& packet, HostId origin, SwitchServices& services) {
  const auto drop = [&](DropCause cause, std::optional<IcmpError> error = std::nullopt) {
    refuse(packet, origin, cause, error, services);
  };
  if (!packet.layout.is_ip()) return drop(DropCause::kNoService);
  const IpPacket ip(packet.frame, packet.layout);
  if (!ip.is_sound() || !ip.source().is_unicast()) return drop(DropCause::kMalformed);
  const IpAddress destination = ip.destination();
  const Subnets::Id subnet = subnet_with(destination);
  if (subnet == Subnets::kNotRouted) return drop(DropCause::kNoRoute, IcmpError::kNoRoute);
  if (!subnets_->gateways[subnet].has_host(destination)) return drop(DropCause::kNoRoute);  // RFC 2644
  if (subnets_->gateways[subnet].has_address(destination))
    return answer_for_gateway(packet, origin, services);
  if (ip.source().is_link_local()) return drop(DropCause::kNoRoute);
  if (ip.time_to_live() <= 1) return drop(DropCause::kTtlExpired, IcmpError::kTimeExceeded);

  const NeighbourTable::Question question{subnet, vlan_of(packet), packet.ingress};
  if (const NeighbourTable::Entry* const known = neighbours_.use(destination, question, packet.now))
    return pass_on({services.take(), origin, packet.ingress}, subnet, known->mac, packet.now, services);
  if (!neighbours_.make_room(destination, question, packet.now)) return drop(DropCause::kNoNeighbour);
  neighbours_.add_waiting(destination, {services.take(), origin, packet.ingress});
}

void Router::answer_for_gateway(const Packet& packet, HostId origin, SwitchServices& services) {
  const IpPacket ip(packet.frame, packet.layout);
  if (const std::vector<std::uint8_t> reply = echo_reply(ip); !reply.empty())
    return send(reply, subnets_->of(origin), packet.ingress, packet.now, services);
  // That is how traceroute knows that it has arrived.
  const bool is_udp = ip.protocol() == kProtocolUdp;
  refuse(packet, origin, DropCause::kNoService,
         is_udp ? std::optional(IcmpError::kPortUnreachable) : std::nullopt, services);
}

/// They all come at once, and no pause can hold them back.
void Router::pass_on_waiting(NeighbourTable::Waiting packet, Subnets::Id subnet, const MacAddress& mac,
                             Time now, SwitchServices& services) const {
  const QueueId group{packet.ingress, services.settings().classifier().classify(
                                          packet.frame.data(), parse_layout(packet.frame.stored()))};
  if (services.is_over_threshold(group))
    return services.count_drop(group, Direction::kIn, DropCause::kNoNeighbour);
  pass_on(std::move(packet), subnet, mac, now, services);
}

void Router::pass_on(NeighbourTable::Waiting packet, Subnets::Id subnet, const MacAddress& mac, Time now,
                     SwitchServices& services) const {
  IpPacket(packet.frame, parse_layout(packet.frame.stored())).decrement_time_to_live();
  auto& ethernet = header_at<EthernetHeader>(packet.frame.data());
  ethernet.destination = mac;
  ethernet.source = gateway_mac(subnet);
  services.relay(std::move(packet.frame), {subnets_->origin_of_gateway(subnet), false}, packet.ingress, now);
}

void Router::refuse(const Packet& packet, HostId origin, DropCause cause, std::optional<IcmpError> error,
                    SwitchServices& services) {
  // A generator that has yet to start is no fault, and the one that asks would count an error as a drop.
  if (cause == DropCause::kNoNeighbour && is_probe(packet)) return;
  services.count_drop({packet.ingress, packet.priority}, Direction::kIn, cause);
  if (!error || errors_paid_until_ >= packet.now + kIcmpErrorBurst * kBetweenIcmpErrors) return;
  const IpPacket ip(packet.frame, packet.layout);
  const Subnets::Id subnet = subnets_->of(origin);
  const std::optional<InterfaceAddress>& own = subnets_->gateways[subnet].like(ip.source());
  if (!own) return;
  const std::vector<std::uint8_t> answer =
      icmp_error(ip, *error, *error == IcmpError::kPortUnreachable ? ip.destination() : own->address);
  if (answer.empty()) return;
  errors_paid_until_ = later(errors_paid_until_, packet.now) + kBetweenIcmpErrors;
  send(answer, subnet, packet.ingress, packet.now, services);
}

void Router::send(std::span<const std::uint8_t> frame, Subnets::Id subnet, PortId ingress, Time now,
                  SwitchServices& services) const {
  services.relay(services.make_frame(frame), {subnets_->origin_of_gateway(subnet), false}, ingress, now);
}

void Router::on_timer(Time now, SwitchServices& services) {
  const auto ask = [&](const IpAddress& wanted, const NeighbourTable::Question& question) {
    const HostAddress own = address_in(question.subnet);
    send(wanted.is_v6() ? neighbour_solicitation(own, wanted.v6(), question.vlan)
                        : arp_request(own, wanted.v4(), question.vlan),
         question.subnet, question.ingress, now, services);
  };
  const Classifier classifier = services.settings().classifier();
  for (const NeighbourTable::Waiting& each : neighbours_.on_timer(now, ask)) {
    const Layout layout = parse_layout(each.frame.stored());
    const Packet packet{{now, layout, classifier.classify(each.frame.data(), layout), each.ingress},
                        each.frame};
    refuse(packet, each.origin, DropCause::kNoNeighbour, IcmpError::kHostUnreachable, services);
  }
}

}  // namespace sluice
