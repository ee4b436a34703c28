// ARP (RFC 826) and IPv6 neighbour discovery (RFC 4861), for hosts and routers with fixed addresses.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "wire/format/ip_address.hpp"
#include "wire/format/layout.hpp"

namespace sluice {

/// The answer to an ARP request or a neighbour solicitation for one of `own`; empty for any other frame.
/// It has the question's VLAN tag.
std::vector<std::uint8_t> answer_neighbour(std::span<const std::uint8_t> frame, Layout layout,
                                           const HostAddress& own, bool is_router = false);

std::vector<std::uint8_t> arp_request(const HostAddress& own, const Ipv4Address& wanted,
                                      std::optional<int> vlan);

/// A neighbour solicitation, to the group of those whose address ends like `wanted`.
std::vector<std::uint8_t> neighbour_solicitation(const HostAddress& own, const Ipv6Address& wanted,
                                                 std::optional<int> vlan);

/// What an ARP packet, a solicitation or an advertisement tells of its sender.
struct NeighbourClaim {
  IpAddress address;
  MacAddress mac;
  std::optional<IpAddress> wanted;  ///< if it is a question
};

/// Nothing for any other frame, or for one that fails the checks of RFC 4861 section 7.1.
std::optional<NeighbourClaim> neighbour_claim(std::span<const std::uint8_t> frame, Layout layout);

/// The sender's MAC address, if the frame is an ARP packet from `wanted`.
std::optional<MacAddress> mac_from_arp(std::span<const std::uint8_t> frame, const Ipv4Address& wanted);

}  // namespace sluice
