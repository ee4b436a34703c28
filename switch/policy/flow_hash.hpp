#pragma once

#include "core/random.hpp"
#include "wire/format/layout.hpp"

namespace sluice {

/// The same for all frames of a flow, and unrelated between switches with different salts.
inline std::uint64_t flow_hash(const std::uint8_t* frame, Layout layout, std::uint64_t salt) {
  const auto word = [frame](std::size_t offset) { return header_at<Le64>(frame, offset).value(); };
  std::uint64_t addresses = 0;
  if (layout.network == Network::kIpv4) [[likely]] {
    addresses = word(layout.ip + offsetof(Ipv4Header, source));
  } else if (layout.network == Network::kIpv6) {
    for (std::size_t offset = offsetof(Ipv6Header, source); offset < kIpv6Size; offset += sizeof(Le64))
      addresses = mix_bits(addresses ^ word(layout.ip + offset));
  } else {
    addresses = mix_bits(word(0)) ^ word(offsetof(EthernetHeader, type) - sizeof(Le64));
  }
  const std::uint64_t ports = layout.ports != 0 ? header_at<Be32>(frame, layout.ports).value() : 0;
  return mix_bits((addresses ^ salt) + ports * 0x9E3779B97F4A7C15ULL);
}

/// The one of `ports` that ECMP chooses.
inline PortId hashed_port(std::span<const PortId> ports, const std::uint8_t* frame, Layout layout,
                          std::uint64_t salt) {
  return ports[reduce_to(flow_hash(frame, layout, salt), static_cast<std::uint32_t>(ports.size()))];
}

}  // namespace sluice
