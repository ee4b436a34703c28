#include "pcap/dissection.hpp"

#include <isa-l/crc.h>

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

}  // namespace

Dissection Dissection::of(std::span<const std::uint8_t> bytes, LinkType link_type) {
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
