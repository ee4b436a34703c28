#pragma once

#include <memory>

#include "switch/policy/subnets.hpp"
#include "switch/policy/switch_agent.hpp"
#include "switch/routing/neighbour_table.hpp"
#include "wire/format/icmp.hpp"
#include "wire/format/neighbours.hpp"

namespace sluice {

/// Routes between the subnets of real ports (RFC 1812; RFC 8200). It must come before the bridge.
///
/// The fabric is one router. Every switch has every gateway's addresses; a packet is routed at the first
/// switch that it meets, and bridged from there on. What a host tells a gateway by ARP or neighbour discovery
/// is flooded to all switches, since any of them may have asked.
class Router final : public SwitchAgent {
 public:
  explicit Router(std::shared_ptr<const Subnets> subnets) : subnets_(std::move(subnets)) {}

  [[nodiscard]] const NeighbourTable& neighbours() const { return neighbours_; }

  Verdict on_lookup_miss(Packet& packet, SwitchServices& services) override;
  [[nodiscard]] Time next_timer() const override { return neighbours_.next_timer(); }
  void on_timer(Time now, SwitchServices& services) override;

 private:
  [[nodiscard]] HostAddress address_in(Subnets::Id subnet) const;
  [[nodiscard]] Subnets::Id subnet_with(const IpAddress& address) const;

  Verdict hear_neighbour(const NeighbourClaim& claim, const Packet& packet, SwitchServices& services);
  void route(const Packet& packet, HostId origin, SwitchServices& services);
  void answer_for_gateway(const Packet& packet, HostId origin, SwitchServices& services);
  void pass_on_waiting(NeighbourTable::Waiting packet, Subnets::Id subnet, const MacAddress& mac, Time now,
                       SwitchServices& services) const;
  void pass_on(NeighbourTable::Waiting packet, Subnets::Id subnet, const MacAddress& mac, Time now,
               SwitchServices& services) const;
  void refuse(const Packet& packet, HostId origin, DropCause cause, std::optional<IcmpError> error,
              SwitchServices& services);
  void send(std::span<const std::uint8_t> frame, Subnets::Id subnet, PortId ingress, Time now,
            SwitchServices& services) const;

  std::shared_ptr<const Subnets> subnets_;
  NeighbourTable neighbours_;
  Time errors_paid_until_{};
};

}  // namespace sluice
