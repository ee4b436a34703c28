// ARP (RFC 826) and IPv6 neighbour discovery (RFC 4861), as far as a host with fixed addresses needs them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "wire/format/address.hpp"
#include "wire/format/layout.hpp"

namespace sluice {

/// The answer to an ARP request or a neighbour solicitation for one of `own`; empty for any other frame.
/// It has the question's VLAN tag.
std::vector<std::uint8_t> answer_neighbour(std::span<const std::uint8_t> frame, Layout layout,
                                           const HostAddress& own);

std::vector<std::uint8_t> arp_request(const HostAddress& own, const Ipv4Address& wanted,
                                      std::optional<int> vlan);

/// The sender's MAC address, if the frame is an ARP packet from `wanted`.
std::optional<MacAddress> mac_from_arp(std::span<const std::uint8_t> frame, const Ipv4Address& wanted);

}  // namespace sluice
