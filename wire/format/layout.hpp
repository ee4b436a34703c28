// Where a frame's headers lie, and the fields that a switch reads or marks.
#pragma once

#include "wire/format/headers.hpp"
#include "wire/format/telemetry_shape.hpp"

namespace sluice {

inline constexpr unsigned kBthSize = 12;  ///< see roce.hpp

/// The start of an SRv6 address; see segments.hpp.
inline constexpr std::uint32_t kSegmentBlock = 0xFC000000;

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

/// The EtherType of what starts at `offset`: every header between Ethernet's and IP's ends with it.
inline std::uint16_t type_before(const std::uint8_t* frame, std::size_t offset) {
  return header_at<Be16>(frame, offset - sizeof(Be16));
}

inline bool has_source_route(std::span<const std::uint8_t> packet) {
  if (packet.size() < kIpv6Size) return false;
  const auto& ip = header_at<Ipv6Header>(packet.data());
  return (ip.next_header == kProtocolIpv4 || ip.next_header == kProtocolIpv6) &&
         header_at<Be32>(ip.destination.data()) == kSegmentBlock;
}

/// From the innermost IP header on.
inline Layout parse_network_layout(std::span<const std::uint8_t> frame, Layout layout,
                                   std::uint16_t ether_type) {
  unsigned ports = 0;
  std::uint8_t protocol = 0;
  if (ether_type == kEtherTypeIpv4 && frame.size() >= layout.ip + kIpv4Size) {
    const auto& ip = header_at<Ipv4Header>(frame.data(), layout.ip);
    layout.network = Network::kIpv4;
    ports = layout.ip + ip.size();
    if ((ip.fragment & Ipv4Header::kFragmentBits) == 0 && ip.size() >= kIpv4Size) protocol = ip.protocol;
  } else if (ether_type == kEtherTypeIpv6 && frame.size() >= layout.ip + kIpv6Size) {
    layout.network = Network::kIpv6;
    ports = layout.ip + kIpv6Size;
    protocol = header_at<Ipv6Header>(frame.data(), layout.ip).next_header;
  } else if (ether_type == kEtherTypeMacControl) {
    layout.network = Network::kMacControl;
  }
  if ((protocol != kProtocolUdp && protocol != kProtocolTcp) || frame.size() < ports + kUdpSize ||
      ports + kUdpSize > 0xFF)
    return layout;
  layout.ports = static_cast<std::uint8_t>(ports);
  if (protocol == kProtocolUdp && header_at<UdpHeader>(frame.data(), ports).destination_port == kRocePort &&
      frame.size() >= ports + kUdpSize + kBthSize) {
    layout.bth = static_cast<std::uint8_t>(ports + kUdpSize);
  }
  return layout;
}

[[gnu::noinline]] inline Layout parse_any_layout(std::span<const std::uint8_t> frame) {
  if (frame.size() < kEthernetSize + kVlanTagSize) return {};
  const std::uint8_t* const data = frame.data();
  const std::uint16_t first_type = ethernet_of(data).type;
  Layout layout{.network = Network::kOther,
                .is_tagged = first_type == kEtherTypeVlan || first_type == kEtherTypeServiceVlan};
  unsigned ip = kEthernetSize + (layout.is_tagged ? kVlanTagSize : 0);
  if (type_before(data, ip) == kEtherTypeVlan && frame.size() >= ip + kVlanTagSize) ip += kVlanTagSize;
  if (const unsigned size =
          type_before(data, ip) == kEtherTypeTelemetry ? telemetry_size(frame.subspan(ip)) : 0;
      size != 0) {
    layout.telemetry = static_cast<std::uint8_t>(ip);
    ip += size;
  }
  std::uint16_t ether_type = type_before(data, ip);
  if (ether_type == kEtherTypeIpv6 && has_source_route(frame.subspan(ip))) {
    layout.outer = static_cast<std::uint8_t>(ip);
    ether_type =
        header_at<Ipv6Header>(data, ip).next_header == kProtocolIpv4 ? kEtherTypeIpv4 : kEtherTypeIpv6;
    ip += kIpv6Size;
  }
  layout.ip = static_cast<std::uint8_t>(ip);
  return parse_network_layout(frame, layout, ether_type);
}

/// The usual frame's: untagged RoCE over IPv4 with no options, and not a fragment.
inline constexpr Layout kPlainLayout{Network::kIpv4, kEthernetSize, kEthernetSize + kIpv4Size,
                                     kEthernetSize + kIpv4Size + kUdpSize};

inline bool has_plain_layout(std::span<const std::uint8_t> frame) {
  // Every hop asks, so each of these words tests two fields at once.
  constexpr std::size_t kTypeAndVersion = offsetof(EthernetHeader, type);
  constexpr std::size_t kFragmentAndProtocol = kPlainLayout.ip + offsetof(Ipv4Header, fragment);
  const std::uint8_t* const data = frame.data();
  return frame.size() >= kPlainLayout.bth + kBthSize &&
         (header_at<Be32>(data, kTypeAndVersion) & ~0xFFU) ==
             (kEtherTypeIpv4 << 16U | Ipv4Header::kWithoutOptions << 8U) &&
         (header_at<Be32>(data, kFragmentAndProtocol) & (Ipv4Header::kFragmentBits << 16U | 0xFFU)) ==
             kProtocolUdp &&
         header_at<UdpHeader>(data, kPlainLayout.ports).destination_port == kRocePort;
}

/// Whether a frame is like one with the plain layout in all that a switch reads, unless it balances or marks.
inline bool is_switched_alike(const std::uint8_t* plain, const std::uint8_t* frame) {
  const auto differs = [=](auto word, std::size_t at) -> std::uint64_t {
    return header_at<decltype(word)>(plain, at) ^ header_at<decltype(word)>(frame, at);
  };
  // The first two words reach to the traffic class, and the third from the fragment to the protocol.
  return (differs(Le64{}, 0) | differs(Le64{}, sizeof(Le64)) |
          differs(Le32{}, kPlainLayout.ip + offsetof(Ipv4Header, fragment))) == 0 &&
         header_at<UdpHeader>(frame, kPlainLayout.ports).destination_port == kRocePort;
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

/// For IP frames.
inline unsigned traffic_class(const std::uint8_t* frame, Layout layout) {
  layout = outermost(layout);
  return layout.network == Network::kIpv4 ? header_at<Ipv4Header>(frame, layout.ip).traffic_class
                                          : header_at<Ipv6Header>(frame, layout.ip).traffic_class();
}

/// The length of the frame by its IP header: Ethernet may have added padding.
inline std::int64_t ip_packet_end(const std::uint8_t* frame, Layout layout) {
  return layout.network == Network::kIpv4
             ? layout.ip + header_at<Ipv4Header>(frame, layout.ip).total_length
             : layout.ip + std::int64_t{kIpv6Size} + header_at<Ipv6Header>(frame, layout.ip).payload_length;
}

/// Sets CE on a frame that is ECN-capable and not yet marked, and says whether it did.
/// The ICRC masks both fields that change.
inline bool mark_congestion(std::uint8_t* frame, Layout layout) {
  if (!layout.is_ip()) return false;
  layout = outermost(layout);
  const unsigned field = traffic_class(frame, layout);
  const unsigned ecn = field & kEcnMask;
  if (ecn == 0 || ecn == kEcnCongested) return false;
  if (layout.network == Network::kIpv6) {
    header_at<Ipv6Header>(frame, layout.ip).set_traffic_class(field | kEcnCongested);
    return true;
  }
  auto& ip = header_at<Ipv4Header>(frame, layout.ip);
  ip.traffic_class |= kEcnCongested;
  // RFC 1624: the first word grew by this much.
  ip.checksum = checksum_for((ip.checksum ^ 0xFFFFU) + (kEcnCongested - ecn));
  return true;
}

}  // namespace sluice
