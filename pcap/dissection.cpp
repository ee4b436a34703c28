#include "pcap/dissection.hpp"

#include <isa-l/crc.h>

#include <bit>

#include "wire/format/pfc.hpp"
#include "wire/format/roce.hpp"
#include "wire/icrc.hpp"

namespace sluice {
namespace {

constexpr std::uint16_t kEtherTypeRoceV1 = 0x8915;
constexpr std::uint8_t kProtocolRouting = 43;

struct Ipv6Extension {
  std::uint8_t next_header;
  std::uint8_t length;  // in units of 8 bytes, less the first
};

/// As over IPv6, without the UDP header (annex A16).
bool roce_v1_icrc_is_right(std::span<const std::uint8_t> packet) {
  constexpr std::size_t kRouteHeader = 8;
  constexpr std::size_t kHeaders = kIpv6Size + kBthSize;
  std::array<std::uint8_t, kRouteHeader + kHeaders> masked{};
  masked.fill(0xFF);
  std::ranges::copy(packet.first(kHeaders), &masked[kRouteHeader]);
  mask_for_icrc(header_at<Ipv6Header>(masked.data(), kRouteHeader));
  mask_for_icrc(header_at<Bth>(masked.data(), kRouteHeader + kIpv6Size));
  const std::uint32_t crc = crc32_gzip_refl(crc32_gzip_refl(0, masked.data(), masked.size()),
                                            &packet[kHeaders], packet.size() - kHeaders - kIcrcSize);
  return crc == header_at<Icrc>(packet.data(), packet.size() - kIcrcSize);
}

struct GreHeader {
  Be16 flags;
  Be16 type;
};

struct Tunnel {
  std::size_t size;  // from the IP header to the inner frame
  bool is_mirror;
  std::uint32_t segment = 0;
  LinkType carries = LinkType::kEthernet;
};

constexpr std::uint16_t kEtherTypeBridging = 0x6558;

std::optional<Tunnel> overlay_of(std::uint16_t type, std::size_t size, std::uint32_t segment) {
  if (type == kEtherTypeBridging) return Tunnel{size, false, segment};
  if (type == kEtherTypeIpv4 || type == kEtherTypeIpv6) return Tunnel{size, false, segment, LinkType::kRawIp};
  return std::nullopt;
}

/// RFC 2890, and draft-foschiano-erspan-03.
std::optional<Tunnel> gre_tunnel(std::span<const std::uint8_t> packet, std::size_t at) {
  constexpr unsigned kChecksum = 0x8000;
  constexpr unsigned kKey = 0x2000;
  constexpr unsigned kSequence = 0x1000;
  if (packet.size() < at + sizeof(GreHeader)) return std::nullopt;
  const auto& gre = header_at<GreHeader>(packet.data(), at);
  const std::size_t key_at = at + sizeof(GreHeader) + ((gre.flags & kChecksum) != 0 ? 4 : 0);
  at += sizeof(GreHeader) +
        4 * static_cast<std::size_t>(std::popcount(gre.flags & (kChecksum | kKey | kSequence)));
  switch (gre.type) {
    case 0x88BE:  // ERSPAN: type I has no sequence number, and no header of its own
      return Tunnel{at + ((gre.flags & kSequence) != 0 ? 8 : 0), true};
    case 0x22EB:  // type III, whose last bit announces a subheader
      if (packet.size() < at + 12) return std::nullopt;
      return Tunnel{at + ((packet[at + 11] & 1U) != 0 ? 20 : 12), true};
    case 0x8949:  // NVIDIA Spectrum
      return Tunnel{at + 22, true};
    default:
      if (packet.size() < at) return std::nullopt;
      // NVGRE has its segment in the first three bytes of the key.
      return overlay_of(gre.type, at,
                        (gre.flags & kKey) != 0 ? header_at<Be32>(packet.data(), key_at) >>
                                                      (gre.type == kEtherTypeBridging ? 8U : 0U)
                                                : 0);
  }
}

std::optional<Tunnel> tunnel_in(const Dissection& outer) {
  constexpr std::uint8_t kProtocolGre = 47;
  constexpr std::size_t kOverlayHeader = 8;
  if (outer.packet.empty() || outer.layout.bth != 0) return std::nullopt;
  const std::uint8_t* const ip = outer.packet.data();
  const bool is_ipv4 = outer.layout.network == Network::kIpv4;
  if (is_ipv4 && (header_at<Ipv4Header>(ip).fragment & 0x1FFFU) != 0) return std::nullopt;
  const std::uint8_t protocol =
      is_ipv4 ? header_at<Ipv4Header>(ip).protocol : header_at<Ipv6Header>(ip).next_header;
  if (is_ipv4 && (protocol == kProtocolIpv4 || protocol == kProtocolIpv6))
    return Tunnel{header_at<Ipv4Header>(ip).size(), false, 0, LinkType::kRawIp};
  if (protocol == kProtocolGre)
    return gre_tunnel(outer.packet, is_ipv4 ? header_at<Ipv4Header>(ip).size() : kIpv6Size);
  const std::size_t at = outer.layout.ports + kUdpSize;
  if (protocol != kProtocolUdp || outer.layout.ports == 0 || outer.packet.size() < at + kOverlayHeader)
    return std::nullopt;
  const std::uint32_t segment = header_at<Be32>(ip, at + 4) >> 8U;
  switch (header_at<UdpHeader>(ip, outer.layout.ports).destination_port) {
    case 4789:  // VXLAN, RFC 7348
    case 8472:  // as Linux has it by default
      return Tunnel{at + kOverlayHeader, false, segment};
    case 6081:  // Geneve, RFC 8926, with the length of its options
      return overlay_of(header_at<Be16>(ip, at + 2), at + kOverlayHeader + std::size_t{4} * (ip[at] & 0x3FU),
                        segment);
    default:
      return std::nullopt;
  }
}

}  // namespace

Dissection Dissection::of(std::span<const std::uint8_t> bytes, LinkType link_type, Unwrap unwrap) {
  constexpr int kMostTunnels = 4;
  Dissection parts = of_outermost(bytes, link_type);
  for (int depth = 0; depth < kMostTunnels; ++depth) {
    const std::optional<Tunnel> tunnel = tunnel_in(parts);
    if (!tunnel || (!tunnel->is_mirror && unwrap == Unwrap::kMirrors) ||
        parts.packet.size() <= tunnel->size + kEthernetSize)
      break;
    const std::span<const std::uint8_t> frame = parts.packet.subspan(tunnel->size);
    // An overlay's end copies a mark inwards (RFC 6040). One on a mirror's way is not about the frame.
    const bool is_marked_outside = parts.is_congested && !tunnel->is_mirror;
    const std::uint32_t segment = tunnel->is_mirror ? parts.segment : tunnel->segment;
    parts = of_outermost(frame, tunnel->carries);
    parts.segment = segment;
    parts.is_congested |= is_marked_outside;
    parts.wrapping = static_cast<std::size_t>(frame.data() - bytes.data());
  }
  return parts;
}

Dissection Dissection::of_outermost(std::span<const std::uint8_t> bytes, LinkType link_type) {
  Dissection result;
  std::size_t header = 0;
  if (link_type == LinkType::kEthernet) header = kEthernetSize;
  if (link_type == LinkType::kCooked) header = 16;
  if (link_type == LinkType::kCooked2) header = 20;
  if (bytes.size() <= header) return result;
  if (header == 0) {
    result.first_type = bytes[0] >> 4U == 6 ? kEtherTypeIpv6 : kEtherTypeIpv4;
  } else {
    result.first_type = type_before(bytes.data(), link_type == LinkType::kCooked2 ? sizeof(Be16) : header);
  }
  result.after_link = bytes = bytes.subspan(header);

  std::uint16_t type = result.first_type;
  while (type == kEtherTypeVlan || type == kEtherTypeServiceVlan || type == kEtherTypeTelemetry) {
    const std::size_t size = type == kEtherTypeTelemetry ? telemetry_size(bytes) : kVlanTagSize;
    if (size == 0 || bytes.size() < size) return result;
    type = type_before(bytes.data(), size);
    bytes = bytes.subspan(size);
  }
  if (type == kEtherTypeMacControl || type == kEtherTypeTunnelledPause) {
    result.mac_control = bytes;
  } else {
    result.read_network(bytes, type);
  }
  return result;
}

void Dissection::read_network(std::span<const std::uint8_t> bytes, std::uint16_t type) {
  layout = parse_network_layout(bytes, {Network::kOther}, type);
  is_congested = layout.is_ip() && (traffic_class(bytes.data(), layout) & kEcnMask) == kEcnCongested;
  if (layout.network == Network::kIpv6) {
    // SRv6, with or without a routing header.
    std::uint8_t protocol = header_at<Ipv6Header>(bytes.data()).next_header;
    std::size_t inner = kIpv6Size;
    if (protocol == kProtocolRouting && bytes.size() >= inner + sizeof(Ipv6Extension)) {
      const auto& routing = header_at<Ipv6Extension>(bytes.data(), inner);
      protocol = routing.next_header;
      inner += 8 * (routing.length + 1U);
    }
    if ((protocol == kProtocolIpv4 || protocol == kProtocolIpv6) && bytes.size() > inner) {
      bytes = bytes.subspan(inner);
      layout = parse_network_layout(bytes, {Network::kOther},
                                    protocol == kProtocolIpv4 ? kEtherTypeIpv4 : kEtherTypeIpv6);
    }
  }
  if (type == kEtherTypeRoceV1 && bytes.size() >= kIpv6Size + kBthSize)
    layout = {Network::kIpv6, 0, 0, kIpv6Size};
  if (!layout.is_ip()) return;
  packet = bytes;
  packet_size = static_cast<std::size_t>(ip_packet_end(bytes.data(), layout));
}

bool Dissection::is_trimmed() const {
  return layout.ports != 0 && is_mrc_write(bth_of(packet.data(), layout).opcode) &&
         header_at<UdpHeader>(packet.data(), layout.ports).length + std::size_t{layout.ports} > packet_size;
}

Dissection::Icrc Dissection::check_icrc() const {
  if (packet_size > packet.size() || is_trimmed()) return Icrc::kUnchecked;
  if (packet_size < layout.bth + kBthSize + kIcrcSize) return Icrc::kBad;
  const bool is_right =
      layout.ports == 0 ? roce_v1_icrc_is_right(packet.first(packet_size)) : icrc_is_right(packet, layout);
  return is_right ? Icrc::kGood : Icrc::kBad;
}

}  // namespace sluice
