#include "wire/format/neighbours.hpp"

#include <algorithm>

#include "wire/format/frame_view.hpp"

namespace sluice {
namespace {

using ByteSpan = std::span<const std::uint8_t>;
using ByteVector = std::vector<std::uint8_t>;

constexpr std::uint16_t kEtherTypeArp = 0x0806;
constexpr std::array<std::uint8_t, 6> kArpOverEthernet{0, 1, 0x08, 0x00, 6, 4};
constexpr std::size_t kArpSize = 28;
constexpr std::uint8_t kArpRequest = 1;
constexpr std::uint8_t kArpReply = 2;

constexpr std::uint8_t kProtocolIcmpv6 = 58;
constexpr std::uint8_t kSolicitation = 135;
constexpr std::uint8_t kAdvertisement = 136;
constexpr std::uint8_t kOnLinkHopLimit = 255;
constexpr std::size_t kSolicitationSize = 24;

void append(ByteVector& frame, ByteSpan bytes) { frame.insert(frame.end(), bytes.begin(), bytes.end()); }
void append(ByteVector& frame, std::initializer_list<std::uint8_t> bytes) {
  frame.insert(frame.end(), bytes);
}

/// The Ethernet header of a reply, with the question's tag and type.
ByteVector reply_to(ByteSpan frame, Layout layout, const HostAddress& own) {
  ByteVector reply;
  reply.reserve(2 * kSmallestFrame);
  append(reply, frame.subspan(6, 6));
  append(reply, own.mac);
  append(reply, frame.subspan(kEtherTypeOffset, layout.ip - kEtherTypeOffset));
  return reply;
}

/// Empty if the frame is not ARP for IPv4.
ByteSpan arp_in(ByteSpan frame, Layout layout) {
  if (layout.network != Network::kOther || frame.size() < layout.ip + kArpSize ||
      load_be16(&frame[layout.ip - 2U]) != kEtherTypeArp ||
      !std::ranges::equal(frame.subspan(layout.ip, 6), kArpOverEthernet)) {
    return {};
  }
  return frame.subspan(layout.ip, kArpSize);
}

/// `target` is a MAC address and an IPv4 address.
void append_arp(ByteVector& frame, std::uint8_t operation, const HostAddress& own, ByteSpan target) {
  append(frame, kArpOverEthernet);
  append(frame, {0, operation});
  append(frame, own.mac);
  append(frame, own.ipv4);
  append(frame, target);
  frame.resize(kSmallestFrame);
}

ByteVector answer_solicitation(ByteSpan frame, Layout layout, const HostAddress& own) {
  const ByteSpan ip = frame.subspan(layout.ip);
  if (ip.size() < kIpv6Size + kSolicitationSize || ip[6] != kProtocolIcmpv6 || ip[7] != kOnLinkHopLimit ||
      ip[kIpv6Size] != kSolicitation || !std::ranges::equal(ip.subspan(kIpv6Size + 8, 16), own.ipv6)) {
    return {};
  }
  // A question from :: tests for a duplicate address, and is answered to all nodes (section 7.2.4).
  constexpr Ipv6Address kAllNodes{0xFF, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
  const bool solicited = !std::ranges::equal(ip.subspan(8, 16), Ipv6Address{});
  constexpr std::uint8_t kLength = 32;
  constexpr std::uint8_t kOverride = 0x20;
  constexpr std::uint8_t kSolicitedOverride = 0x60;

  ByteVector reply = reply_to(frame, layout, own);
  append(reply, {0x60, 0, 0, 0, 0, kLength, kProtocolIcmpv6, kOnLinkHopLimit});
  append(reply, own.ipv6);
  append(reply, solicited ? ip.subspan(8, 16) : ByteSpan(kAllNodes));
  append(reply, {kAdvertisement, 0, 0, 0, solicited ? kSolicitedOverride : kOverride, 0, 0, 0});
  append(reply, own.ipv6);
  append(reply, {2, 1});  // the option for the target's link-layer address
  append(reply, own.mac);

  const std::uint32_t sum = kLength + kProtocolIcmpv6 + sum_of_words(ByteSpan(reply).subspan(layout.ip + 8U));
  store_be16(&reply[layout.ip + kIpv6Size + 2], ~fold_checksum(sum));
  return reply;
}

}  // namespace

ByteVector answer_neighbour(ByteSpan frame, Layout layout, const HostAddress& own) {
  if (layout.telemetry != 0 || layout.outer != 0) return {};
  if (layout.network == Network::kIpv6) return answer_solicitation(frame, layout, own);
  const ByteSpan arp = arp_in(frame, layout);
  if (arp.empty() || load_be16(&arp[6]) != kArpRequest || !std::ranges::equal(arp.subspan(24), own.ipv4))
    return {};
  ByteVector reply = reply_to(frame, layout, own);
  append_arp(reply, kArpReply, own, arp.subspan(8, 10));
  return reply;
}

ByteVector arp_request(const HostAddress& own, const Ipv4Address& wanted, std::optional<int> vlan) {
  ByteVector frame;
  frame.reserve(kSmallestFrame);
  frame.assign(6, 0xFF);
  append(frame, own.mac);
  if (vlan)
    append(frame, {0x81, 0x00, static_cast<std::uint8_t>(*vlan / 256), static_cast<std::uint8_t>(*vlan)});
  append(frame, {0x08, 0x06});
  std::array<std::uint8_t, 10> target{};
  std::ranges::copy(wanted, &target[6]);
  append_arp(frame, kArpRequest, own, target);
  return frame;
}

std::optional<MacAddress> mac_from_arp(ByteSpan frame, const Ipv4Address& wanted) {
  const ByteSpan arp = arp_in(frame, parse_layout(frame));
  if (arp.empty() || !std::ranges::equal(arp.subspan(14, 4), wanted)) return std::nullopt;
  MacAddress mac{};
  std::ranges::copy(arp.subspan(8, 6), mac.begin());
  return mac;
}

}  // namespace sluice
