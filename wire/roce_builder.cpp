#include "wire/roce_builder.hpp"

#include <algorithm>

#include "wire/format/segments.hpp"
#include "wire/format/telemetry.hpp"
#include "wire/icrc.hpp"

namespace sluice {
namespace {

constexpr std::uint8_t kHopLimit = 64;
constexpr std::uint16_t kDontFragment = 0x4000;
constexpr std::uint8_t kMigrationRequest = 0x40;  // hardware sets it

unsigned pad_after(Bytes payload_size) { return static_cast<unsigned>(-payload_size) & 3U; }

}  // namespace

RoceBuilder::RoceBuilder(const RoceRoute& route) : prefix_size_(route.encapsulation.prefix_size()) {
  std::array<std::uint8_t, FramePools::kSmallCapacity> prefix{};
  std::uint8_t* at = std::ranges::copy(route.destination.mac, prefix.data()).out;
  at = std::ranges::copy(route.source.mac, at).out;
  if (const auto vlan = route.encapsulation.vlan) {
    store_be16(at, kEtherTypeVlan);
    store_be16(at + 2, route.pcp << 13U | static_cast<unsigned>(*vlan));
    at += kVlanTagSize;
  }
  if (route.encapsulation.telemetry) {
    store_be16(at, kEtherTypeTelemetry);
    at += kTelemetrySize;
  }
  store_be16(at,
             route.encapsulation.ipv6 || route.encapsulation.source_route ? kEtherTypeIpv6 : kEtherTypeIpv4);
  at += 2;

  const unsigned traffic_class = route.dscp << 2U | kEcnCapable;
  const auto add_ipv6 = [&](std::uint8_t next_header, const Ipv6Address& destination) {
    store_be32(at, 6U << 28U | traffic_class << 20U);
    at[6] = next_header;
    at[7] = kHopLimit;
    std::ranges::copy(route.source.ipv6, at + 8);
    std::ranges::copy(destination, at + 24);
    at += kIpv6Size;
  };
  if (route.encapsulation.source_route)
    add_ipv6(route.encapsulation.ipv6 ? kProtocolIpv6 : kProtocolIpv4, segments::address_of({}));
  if (route.encapsulation.ipv6) {
    add_ipv6(kProtocolUdp, route.destination.ipv6);
  } else {
    // The identification stays 0, which RFC 6864 allows in a datagram that cannot be fragmented.
    store_be16(at, 0x4500U | traffic_class);
    store_be16(at + 6, kDontFragment);
    at[8] = kHopLimit;
    at[9] = kProtocolUdp;
    std::ranges::copy(route.source.ipv4, at + 12);
    std::ranges::copy(route.destination.ipv4, at + 16);
    ipv4_sum_ = sum_of_words({at, kIpv4Size});
    at += kIpv4Size;
  }

  store_be16(at, route.source_port);
  store_be16(at + 2, kRocePort);
  at += kUdpSize;
  store_be16(at + 2, route.partition);
  store_be32(at + 4, route.destination_qp);
  layout_ = parse_layout(prefix);
  std::copy_n(prefix.begin(), kLine, prefix_.begin());
  if (prefix_size_ > kLine) rest_of_prefix_.assign(&prefix[kLine], &prefix[prefix_size_]);
}

unsigned RoceBuilder::frame_size(const RoceHeaders& headers) const {
  return header_size(headers) + static_cast<unsigned>(headers.payload_size) +
         pad_after(headers.payload_size) + kIcrcSize;
}

[[gnu::flatten]] Frame RoceBuilder::start_frame(FramePools& pools, const RoceHeaders& headers,
                                                bool whole) const {
  const unsigned size = frame_size(headers);
  Frame frame = pools.allocate(size, whole ? size : header_size(headers));
  write_headers(frame.data(), headers, size);
  return frame;
}

RoceBuilder::HeaderTemplate RoceBuilder::header_template(const RoceHeaders& headers) const {
  HeaderTemplate result{{}, frame_size(headers), header_size(headers), layout_};
  write_headers(result.bytes.data(), headers, result.size);
  return result;
}

RoceBuilder::HeaderTemplate RoceBuilder::prefix() const {
  HeaderTemplate result{{}, prefix_size_, prefix_size_, layout_};
  std::copy_n(rest_of_prefix_.begin(), std::min(rest_of_prefix_.size(), kLine),
              std::ranges::copy(prefix_, result.bytes.begin()).out);
  if (prefix_size_ > result.bytes.size()) result.layout = {Network::kOther};
  return result;
}

void RoceBuilder::write_headers(std::uint8_t* data, const RoceHeaders& headers, unsigned size) const {
  std::memcpy(data, prefix_.data(), kLine);
  if (prefix_size_ > kLine) {
    std::ranges::copy(rest_of_prefix_, data + kLine);
    if (layout_.outer != 0) store_be16(data + layout_.outer + 4, size - layout_.ip);
  }
  if (layout_.network == Network::kIpv4) {
    const unsigned length = size - layout_.ip;
    store_be16(data + layout_.ip + 2, length);
    store_be16(data + layout_.ip + 10, ~fold_checksum(ipv4_sum_ + length));
  } else {
    store_be16(data + layout_.ip + 4, size - layout_.ports);
  }
  store_be16(data + layout_.ports + 4, size - layout_.ports);

  std::uint8_t* const bth = data + layout_.bth;
  std::uint8_t* const extension = bth + kBthSize;
  bth[0] = static_cast<std::uint8_t>(headers.opcode);
  bth[1] = static_cast<std::uint8_t>(kMigrationRequest | pad_after(headers.payload_size) << 4U);
  store_be32(bth + 8, (headers.ack_request ? 1U << 31U : 0) | headers.psn.bits());
  if (headers.extras != nullptr) write_extras(data, *headers.extras);
  if (extension_size(headers.opcode) == 0) return;

  if (as_rc(headers.opcode) == Opcode::kAcknowledge) {
    store_be32(extension, std::uint32_t{headers.syndrome} << 24U | (headers.msn & kLow24Bits));
  } else if (headers.opcode == Opcode::kCnp) {
    bth[1] = 0;
    bth[4] = kBackwardCongestion;
    std::memset(extension, 0, kCnpReservedSize);
  } else if (has_reth(headers.opcode)) {
    store_be32(extension, headers.msn);  // the METH, unless the RETH goes there
    std::uint8_t* const reth = extension + reth_offset(headers.opcode);
    store_be64(reth, headers.address);
    store_be32(reth + 8, headers.key);
    store_be32(reth + 12, headers.dma_length);
  }
  if (has_immediate(headers.opcode))
    store_be32(data + header_size(headers) - kImmediateSize, headers.immediate);
}

[[gnu::noinline]] void RoceBuilder::write_extras(std::uint8_t* data, const RoceExtras& extras) const {
  std::uint8_t* const bth = data + layout_.bth;
  if (extras.source_port) store_be16(data + layout_.ports, *extras.source_port);
  if (extras.udp_length) store_be16(data + layout_.ports + 4, *extras.udp_length);
  if (extras.segments && layout_.outer != 0) std::ranges::copy(*extras.segments, data + layout_.outer + 24);
  if (extras.echoes_mark) bth[4] = kBackwardCongestion;
  if (extras.is_retransmission) bth[8] |= kRetransmission;
  std::ranges::copy(extras.extension, bth + kBthSize);
  if (layout_.telemetry == 0 || is_write(Opcode{bth[0]})) return;
  // Its last two bytes are the EtherType of what follows.
  if (!extras.telemetry.empty())
    std::copy_n(extras.telemetry.begin(), kTelemetrySize - 2, data + layout_.telemetry);
  data[layout_.telemetry] = telemetry::kEcho;
}

void RoceBuilder::seal(const Frame& frame, Bytes payload_size) const {
  std::ranges::fill(frame.stored().last(pad_after(payload_size) + kIcrcSize), 0);
  write_checksums(frame.stored(), layout_);
}

}  // namespace sluice
