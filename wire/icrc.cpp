#include "wire/icrc.hpp"

#include <isa-l/crc.h>
#include <rte_ip.h>

#include <algorithm>
#include <array>

#include "wire/format/roce.hpp"

namespace sluice {
namespace {

std::size_t icrc_offset(std::span<const std::uint8_t> frame, Layout layout) {
  return static_cast<std::size_t>(ip_packet_end(frame.data(), layout)) - kIcrcSize;
}

}  // namespace

std::uint32_t compute_icrc(std::span<const std::uint8_t> frame, Layout layout) {
  return icrc_up_to(frame, layout, icrc_offset(frame, layout));
}

std::uint32_t icrc_up_to(std::span<const std::uint8_t> frame, Layout layout, std::size_t end) {
  // Eight bytes of ones stand in for InfiniBand's local route header.
  constexpr std::size_t kRouteHeaderSize = 8;
  constexpr std::size_t kLongestIpHeader = 60;
  constexpr std::uint8_t kOnes = 0xFF;
  std::array<std::uint8_t, kRouteHeaderSize + kLongestIpHeader + kUdpSize + kBthSize> masked{};
  std::fill_n(masked.data(), kRouteHeaderSize, kOnes);
  const std::size_t headers_end = std::min<std::size_t>(layout.bth + kBthSize, end);
  std::uint8_t* const ip = &masked[kRouteHeaderSize];
  const std::uint8_t* const masked_end = std::copy(frame.data() + layout.ip, frame.data() + headers_end, ip);

  if (layout.network == Network::kIpv4) {
    ip[1] = ip[8] = ip[10] = ip[11] = kOnes;  // type of service, time to live, checksum
  } else {
    ip[0] |= 0x0FU;                         // traffic class and flow label
    ip[1] = ip[2] = ip[3] = ip[7] = kOnes;  // ... and the hop limit
  }
  std::uint8_t* const udp = ip + (layout.ports - layout.ip);
  udp[6] = udp[7] = kOnes;    // checksum
  udp[kUdpSize + 4] = kOnes;  // the BTH's FECN, BECN and reserved bits

  const std::uint32_t crc =
      crc32_gzip_refl(0, masked.data(), static_cast<std::size_t>(masked_end - masked.data()));
  return crc32_gzip_refl(crc, frame.data() + headers_end, end - headers_end);
}

// Unlike every other field, the ICRC is stored least significant byte first.

bool icrc_is_right(std::span<const std::uint8_t> frame, Layout layout) {
  return le32toh(load_raw<std::uint32_t>(&frame[icrc_offset(frame, layout)])) == compute_icrc(frame, layout);
}

void write_icrc(std::span<std::uint8_t> frame, Layout layout) {
  store_raw(&frame[icrc_offset(frame, layout)], htole32(compute_icrc(frame, layout)));
}

void write_checksums(std::span<std::uint8_t> frame, Layout layout) {
  write_icrc(frame, layout);
  write_udp_checksum(frame, layout);
}

void write_udp_checksum(std::span<std::uint8_t> frame, Layout layout) {
  if (layout.network != Network::kIpv6 || is_mrc(Opcode{frame[layout.bth]})) return;  // MRC's is always 0
  std::uint8_t* const udp = &frame[layout.ports];
  store_raw<std::uint16_t>(udp + 6, 0);
  // The addresses lie just before the UDP header, so one sum covers them and the datagram.
  constexpr std::size_t kAddressesSize = 32;
  const std::uint16_t length = load_be16(udp + 4);
  const std::uint16_t sum = be16toh(rte_raw_cksum(udp - kAddressesSize, kAddressesSize + length));
  const std::uint32_t total = fold_checksum(std::uint32_t{sum} + length + kProtocolUdp);
  store_be16(udp + 6, total == 0xFFFF ? total : ~total);
}

std::vector<std::uint8_t> whole_bytes(const Frame& frame) {
  std::vector<std::uint8_t> bytes(static_cast<std::size_t>(frame.size()));
  std::ranges::copy(frame.stored(), bytes.begin());
  if (!frame.is_whole()) write_checksums(bytes, parse_layout(bytes));
  return bytes;
}

}  // namespace sluice
