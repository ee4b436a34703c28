// A router's answers in ICMP (RFC 792) and ICMPv6 (RFC 4443).
#pragma once

#include <vector>

#include "wire/format/ip_packet.hpp"

namespace sluice {

inline constexpr std::uint8_t kProtocolIcmp = 1;
inline constexpr std::uint8_t kProtocolIcmpv6 = 58;

enum class IcmpError : std::uint8_t { kNoRoute, kHostUnreachable, kPortUnreachable, kTimeExceeded };

/// The checksum field of `message` if that is 0 now; and 0 if the field is right.
std::uint16_t icmp_checksum(std::span<const std::uint8_t> message, const IpAddress& from,
                            const IpAddress& to);

// Both return a frame that goes back the way that the packet came, with its VLAN tags.

/// Empty unless the packet is a whole echo request with a right checksum.
std::vector<std::uint8_t> echo_reply(const IpPacket& packet);
/// Empty for a packet that must draw none, such as another error (RFC 1812 section 4.3.2.7).
std::vector<std::uint8_t> icmp_error(const IpPacket& packet, IcmpError error, const IpAddress& from);

}  // namespace sluice
