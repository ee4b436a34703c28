// SRv6 source routes with micro-segments (RFC 9800, format F3216). After the 32-bit block, the outer
// destination address holds a uA segment for each switch, which names the port to leave by, and then one for
// the host.
#pragma once

#include <optional>
#include <utility>

#include "wire/format/address.hpp"
#include "wire/format/headers.hpp"

namespace sluice::segments {

inline constexpr std::size_t kMostSwitches = 5;
inline constexpr std::uint16_t kFirstPort = 0xC000;
inline constexpr std::uint16_t kHost = 0x0001;
inline constexpr std::size_t kBlockSize = 4;

/// At most kMostSwitches.
inline Ipv6Address address_of(std::span<const PortId> ports) {
  Ipv6Address address{};
  store_be32(address.data(), kSegmentBlock);
  std::uint8_t* at = &address[kBlockSize];
  for (const PortId port : ports) store_be16(std::exchange(at, at + 2), kFirstPort + port);
  store_be16(at, kHost);
  return address;
}

/// A switch's step: it takes the first segment off, and lowers the hop limit. Nothing if that segment is no
/// port's, or the limit has run out.
inline std::optional<PortId> advance(std::uint8_t* outer_header) {
  std::uint8_t& hop_limit = outer_header[7];
  std::uint8_t* const first = outer_header + 24 + kBlockSize;
  const std::uint16_t segment = load_be16(first);
  if (segment < kFirstPort || hop_limit <= 1) return std::nullopt;
  --hop_limit;
  std::memmove(first, first + 2, 2 * kMostSwitches);
  store_be16(first + 2 * kMostSwitches, 0);
  return static_cast<PortId>(segment - kFirstPort);
}

}  // namespace sluice::segments
