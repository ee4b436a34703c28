// Ethernet, 802.1Q, IP and UDP: where they lie in a frame, and the fields that a switch reads or marks.
#pragma once

#include <cstdint>
#include <span>

#include "wire/format/byte_order.hpp"

namespace sluice {

inline constexpr unsigned kEthernetSize = 14;
inline constexpr unsigned kEtherTypeOffset = 12;
inline constexpr unsigned kVlanTagSize = 4;
inline constexpr unsigned kIpv4Size = 20;
inline constexpr unsigned kIpv6Size = 40;
inline constexpr unsigned kUdpSize = 8;
inline constexpr unsigned kBthSize = 12;

inline constexpr std::uint16_t kEtherTypeIpv4 = 0x0800;
inline constexpr std::uint16_t kEtherTypeIpv6 = 0x86DD;
inline constexpr std::uint16_t kEtherTypeVlan = 0x8100;
inline constexpr std::uint16_t kEtherTypeMacControl = 0x8808;
inline constexpr std::uint16_t kEtherTypeTelemetry = 0x88B6;  ///< for local experiments; see telemetry.hpp
inline constexpr unsigned kTelemetrySize = 44;
/// The start of an SRv6 address; see segments.hpp.
inline constexpr std::uint32_t kSegmentBlock = 0xFC000000;
inline constexpr std::uint8_t kProtocolIpv4 = 4;
inline constexpr std::uint8_t kProtocolIpv6 = 41;
inline constexpr std::uint8_t kProtocolTcp = 6;
inline constexpr std::uint8_t kProtocolUdp = 17;
inline constexpr std::uint16_t kRocePort = 4791;

// The low two bits of the traffic class (RFC 3168).
inline constexpr unsigned kEcnMask = 3;
inline constexpr unsigned kEcnCapable = 2;  // ECT(0)
inline constexpr unsigned kEcnCongested = 3;

enum class Network : std::uint8_t { kRunt, kOther, kMacControl, kIpv4, kIpv6 };

/// Offsets from the start of the frame. Whatever it names lies within the bytes that were parsed.
struct alignas(8) Layout {
  Network network = Network::kRunt;
  std::uint8_t ip = 0;
  std::uint8_t ports = 0;      ///< the TCP or UDP header; 0 if there is none, or this is a fragment
  std::uint8_t bth = 0;        ///< 0 unless this is RoCEv2
  std::uint8_t telemetry = 0;  ///< 0 if there is none
  std::uint8_t outer = 0;  ///< an IPv6 header with a source route, around the one at `ip`; 0 if there is none
  bool is_tagged = false;

  [[nodiscard]] bool is_ip() const { return network >= Network::kIpv4; }
};

inline bool has_source_route(std::span<const std::uint8_t> ipv6) {
  return ipv6.size() >= kIpv6Size && (ipv6[6] == kProtocolIpv4 || ipv6[6] == kProtocolIpv6) &&
         load_be32(&ipv6[24]) == kSegmentBlock;
}

/// From the innermost IP header on.
inline Layout parse_network_layout(std::span<const std::uint8_t> frame, Layout layout,
                                   std::uint16_t ether_type) {
  const std::uint8_t* const data = frame.data();
  const unsigned ip = layout.ip;

  unsigned ports = 0;
  std::uint8_t protocol = 0;
  if (ether_type == kEtherTypeIpv4 && frame.size() >= ip + kIpv4Size) {
    layout.network = Network::kIpv4;
    ports = ip + (data[ip] & 0x0FU) * 4;
    const bool fragment = (load_be16(data + ip + 6) & 0x3FFFU) != 0;
    if (!fragment && ports >= ip + kIpv4Size) protocol = data[ip + 9];
  } else if (ether_type == kEtherTypeIpv6 && frame.size() >= ip + kIpv6Size) {
    layout.network = Network::kIpv6;
    ports = ip + kIpv6Size;
    protocol = data[ip + 6];
  } else if (ether_type == kEtherTypeMacControl) {
    layout.network = Network::kMacControl;
  }
  if ((protocol != kProtocolUdp && protocol != kProtocolTcp) || frame.size() < ports + kUdpSize)
    return layout;
  layout.ports = static_cast<std::uint8_t>(ports);
  if (protocol == kProtocolUdp && load_be16(data + ports + 2) == kRocePort &&
      frame.size() >= ports + kUdpSize + kBthSize) {
    layout.bth = static_cast<std::uint8_t>(ports + kUdpSize);
  }
  return layout;
}

[[gnu::noinline]] inline Layout parse_any_layout(std::span<const std::uint8_t> frame) {
  if (frame.size() < kEthernetSize + kVlanTagSize) return {};
  const std::uint8_t* const data = frame.data();
  unsigned ip = kEthernetSize;
  std::uint16_t ether_type = load_be16(data + kEtherTypeOffset);
  Layout layout{.network = Network::kOther, .is_tagged = ether_type == kEtherTypeVlan};
  if (layout.is_tagged) {
    ip += kVlanTagSize;
    ether_type = load_be16(data + ip - 2);
  }
  if (ether_type == kEtherTypeTelemetry && frame.size() >= ip + kTelemetrySize) {
    layout.telemetry = static_cast<std::uint8_t>(ip);
    ip += kTelemetrySize;
    ether_type = load_be16(data + ip - 2);
  }
  if (ether_type == kEtherTypeIpv6 && has_source_route(frame.subspan(ip))) {
    layout.outer = static_cast<std::uint8_t>(ip);
    ether_type = data[ip + 6] == kProtocolIpv4 ? kEtherTypeIpv4 : kEtherTypeIpv6;
    ip += kIpv6Size;
  }
  layout.ip = static_cast<std::uint8_t>(ip);
  return parse_network_layout(frame, layout, ether_type);
}

/// The usual frame's: untagged RoCE over IPv4 with no options, and not a fragment.
inline constexpr Layout kPlainLayout{Network::kIpv4, kEthernetSize, kEthernetSize + kIpv4Size,
                                     kEthernetSize + kIpv4Size + kUdpSize};

inline bool has_plain_layout(std::span<const std::uint8_t> frame) {
  const std::uint8_t* const data = frame.data();
  return frame.size() >= kPlainLayout.bth + kBthSize &&
         load_be32(data + kEtherTypeOffset) >> 8U == (kEtherTypeIpv4 << 8U | 0x45U) &&
         (load_be32(data + kPlainLayout.ip + 6) & 0x3FFF00FFU) == kProtocolUdp &&
         load_be16(data + kPlainLayout.ports + 2) == kRocePort;
}

inline Layout parse_layout(std::span<const std::uint8_t> frame) {
  if (has_plain_layout(frame)) [[likely]] {
    return kPlainLayout;
  }
  return parse_any_layout(frame);
}

/// Switches read and mark only the outermost IP header.
inline Layout outermost(Layout layout) {
  return layout.outer == 0 ? layout : Layout{Network::kIpv6, layout.outer};
}

/// DSCP in the top six bits, ECN in the rest. For IP frames.
inline unsigned traffic_class(const std::uint8_t* frame, Layout layout) {
  layout = outermost(layout);
  const unsigned word = load_be16(frame + layout.ip);
  return (layout.network == Network::kIpv4 ? word : word >> 4U) & 0xFFU;
}

/// For tagged frames.
inline unsigned priority_code_point(const std::uint8_t* frame) { return frame[kEthernetSize] >> 5U; }

/// Of an even number of bytes, for fold_checksum().
inline std::uint32_t sum_of_words(std::span<const std::uint8_t> bytes) {
  std::uint32_t sum = 0;
  for (std::size_t at = 0; at < bytes.size(); at += 2) sum += load_be16(&bytes[at]);
  return sum;
}

/// Ones' complement addition, for a sum of a few 16-bit words.
constexpr std::uint32_t fold_checksum(std::uint32_t sum) {
  sum = (sum & 0xFFFFU) + (sum >> 16U);
  return (sum + (sum >> 16U)) & 0xFFFFU;
}

/// Sets CE on a frame that is ECN-capable and not yet marked, and says whether it did.
/// The ICRC masks both fields that change.
inline bool mark_congestion(std::uint8_t* frame, Layout layout) {
  if (!layout.is_ip()) return false;
  layout = outermost(layout);
  const unsigned ecn = traffic_class(frame, layout) & kEcnMask;
  if (ecn == 0 || ecn == kEcnCongested) return false;
  std::uint8_t* const ip = frame + layout.ip;
  if (layout.network == Network::kIpv6) {
    ip[1] |= kEcnCongested << 4U;
    return true;
  }
  ip[1] |= kEcnCongested;
  // RFC 1624: the first word grew by this much.
  store_be16(ip + 10, ~fold_checksum((load_be16(ip + 10) ^ 0xFFFFU) + (kEcnCongested - ecn)));
  return true;
}

}  // namespace sluice
