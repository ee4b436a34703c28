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

  std::array<std::uint8_t, kRouteHeaderSize + kLongestIpHeader + kUdpSize + kBthSize> masked{};
  std::fill_n(masked.data(), kRouteHeaderSize, 0xFF);
  const std::size_t headers_end = std::min<std::size_t>(layout.bth + kBthSize, end);
  std::uint8_t* const ip = &masked[kRouteHeaderSize];
  const std::uint8_t* const masked_end = std::copy(frame.data() + layout.ip, frame.data() + headers_end, ip);

  if (layout.network == Network::kIpv4) {
    mask_for_icrc(header_at<Ipv4Header>(ip));
  } else {
    mask_for_icrc(header_at<Ipv6Header>(ip));
  }
  header_at<UdpHeader>(ip, layout.ports - layout.ip).checksum = 0xFFFF;
  mask_for_icrc(header_at<Bth>(ip, layout.bth - layout.ip));

  const std::uint32_t crc =
      crc32_gzip_refl(0, masked.data(), static_cast<std::size_t>(masked_end - masked.data()));
  return crc32_gzip_refl(crc, frame.data() + headers_end, end - headers_end);
}

bool icrc_is_right(std::span<const std::uint8_t> frame, Layout layout) {
  return header_at<Icrc>(frame.data(), icrc_offset(frame, layout)) == compute_icrc(frame, layout);
}

void write_icrc(std::span<std::uint8_t> frame, Layout layout) {
  header_at<Icrc>(frame.data(), icrc_offset(frame, layout)) = compute_icrc(frame, layout);
}

void write_checksums(std::span<std::uint8_t> frame, Layout layout) {
  write_icrc(frame, layout);
  write_udp_checksum(frame, layout, icrc_offset(frame, layout));
}

void write_udp_checksum(std::span<std::uint8_t> frame, Layout layout, std::size_t zeros_from) {
  if (layout.network != Network::kIpv6 || is_mrc(bth_of(frame.data(), layout).opcode))
    return;  // MRC's is always 0
  auto& udp = header_at<UdpHeader>(frame.data(), layout.ports);
  udp.checksum = 0;
  // The addresses lie just before the UDP header, so one sum covers them and the datagram.
  const std::size_t addresses = layout.ports - 2 * sizeof(Ipv6Address);
  const auto sum = [frame](std::size_t from, std::size_t size) -> std::uint32_t {
    return boost::endian::big_to_native(rte_raw_cksum(&frame[from], size));
  };
  // A payload is padded to whole words, so the ICRC starts on one.
  const std::uint16_t checksum =
      checksum_for(sum(addresses, zeros_from - addresses) + sum(icrc_offset(frame, layout), kIcrcSize) +
                   udp.length + kProtocolUdp);
  udp.checksum = checksum == 0 ? std::uint16_t{0xFFFF} : checksum;
}

std::vector<std::uint8_t> whole_bytes(const Frame& frame) {
  std::vector<std::uint8_t> bytes(static_cast<std::size_t>(frame.size()));
  std::ranges::copy(frame.stored(), bytes.begin());
  if (!frame.is_whole()) write_checksums(bytes, parse_layout(bytes));
  return bytes;
}

}  // namespace sluice
