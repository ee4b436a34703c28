// SRv6 source routes with micro-segments (RFC 9800, format F3216). After the 32-bit block, the outer
// destination address holds a uA segment for each switch, which names the port to leave by, and then one for
// the host.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "wire/format/address.hpp"
#include "wire/format/layout.hpp"

namespace sluice::segments {

inline constexpr std::size_t kMostSwitches = 5;
inline constexpr std::uint16_t kFirstPort = 0xC000;
inline constexpr std::uint16_t kHost = 0x0001;

struct Address {
  Be32 block;
  std::array<Be16, kMostSwitches + 1> segments;
};
static_assert(sizeof(Address) == sizeof(Ipv6Address));

/// At most kMostSwitches.
inline Ipv6Address address_of(std::span<const PortId> ports) {
  Address address{kSegmentBlock, {}};
  for (std::size_t hop = 0; hop < ports.size(); ++hop) address.segments[hop] = low16(kFirstPort + ports[hop]);
  address.segments[ports.size()] = kHost;
  return std::bit_cast<Ipv6Address>(address);
}

/// A switch's step: it takes the first segment off, and lowers the hop limit. Nothing if that segment is no
/// port's, or the limit has run out.
inline std::optional<PortId> advance(Ipv6Header& outer) {
  auto& segments = header_at<Address>(outer.destination.data()).segments;
  const std::uint16_t segment = segments.front();
  if (segment < kFirstPort || outer.hop_limit <= 1) return std::nullopt;
  --outer.hop_limit;
  std::copy(segments.begin() + 1, segments.end(), segments.begin());
  segments.back() = 0;
  return static_cast<PortId>(segment - kFirstPort);
}

}  // namespace sluice::segments
