// The addresses of Sluice's own nodes follow from their numbers, so they need no ARP and no set-up.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "core/ports.hpp"
#include "wire/format/byte_order.hpp"

namespace sluice {

using HostId = std::uint32_t;
using MacAddress = std::array<std::uint8_t, 6>;
using Ipv4Address = std::array<std::uint8_t, 4>;
using Ipv6Address = std::array<std::uint8_t, 16>;

struct HostAddress {
  MacAddress mac{};
  Ipv4Address ipv4{};
  Ipv6Address ipv6{};
};

inline constexpr HostId kNoHost = ~HostId{0};

namespace detail {

// Locally administered: 02:53:48 ("SH") for hosts, 02:53:53 ("SS") for switches and 02:53:47 ("SG") for
// gateways, then 24 bits of number.
inline constexpr std::uint16_t kMacPrefix = 0x0253;
inline constexpr std::uint32_t kHostMark = 0x48000000;
inline constexpr std::uint32_t kSwitchMark = 0x53000000;
inline constexpr std::uint32_t kGatewayMark = 0x47000000;

struct NumberedMac {
  Be16 prefix;
  Be32 marked_number;
};

inline MacAddress numbered_mac(std::uint32_t marked_number) {
  return std::bit_cast<MacAddress>(NumberedMac{kMacPrefix, marked_number});
}

}  // namespace detail

inline MacAddress switch_mac(std::uint32_t index) {
  return detail::numbered_mac(detail::kSwitchMark + index);
}

inline MacAddress gateway_mac(std::uint32_t subnet) {
  return detail::numbered_mac(detail::kGatewayMark + subnet);
}

/// Host 0 is 10.0.0.1 and fd53::1.
inline HostAddress host_address(HostId host) {
  HostAddress address{.mac = detail::numbered_mac(detail::kHostMark + host), .ipv6 = {0xFD, 0x53}};
  header_at<Be32>(address.ipv4.data()) = 0x0A000001 + host;
  header_at<Be32>(address.ipv6.data(), sizeof address.ipv6 - sizeof(Be32)) = 1 + host;
  return address;
}

inline bool is_group_address(const MacAddress& mac) { return (mac[0] & 1U) != 0; }

/// For anyone else's address, a number above any host's.
inline HostId host_with_mac(const MacAddress& mac) {
  const auto& numbered = header_at<detail::NumberedMac>(mac.data());
  return numbered.prefix == detail::kMacPrefix ? numbered.marked_number - detail::kHostMark : kNoHost;
}

inline std::uint64_t as_number(const MacAddress& mac) { return boost::endian::load_big_u48(mac.data()); }

}  // namespace sluice
