#include "wire/format/neighbours.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "wire/format/frame_view.hpp"

namespace sluice {
namespace {

using ByteSpan = std::span<const std::uint8_t>;
using ByteVector = std::vector<std::uint8_t>;

constexpr std::uint16_t kEtherTypeArp = 0x0806;
constexpr std::uint8_t kProtocolIcmpv6 = 58;
constexpr std::uint8_t kOnLinkHopLimit = 255;

struct ArpPacket {
  using Format = std::array<std::uint8_t, 6>;
  static constexpr Format kIpv4OverEthernet{0, 1, 0x08, 0x00, 6, 4};
  static constexpr std::uint16_t kRequest = 1;
  static constexpr std::uint16_t kReply = 2;

  Format format;
  Be16 operation;
  MacAddress sender_mac;
  Ipv4Address sender;
  MacAddress target_mac;
  Ipv4Address target;
};
static_assert(sizeof(ArpPacket) == 28);

struct NeighbourMessage {
  static constexpr std::uint8_t kSolicitation = 135;
  static constexpr std::uint8_t kAdvertisement = 136;
  static constexpr std::uint32_t kSolicited = 1U << 30U;
  static constexpr std::uint32_t kOverride = 1U << 29U;

  std::uint8_t type;
  std::uint8_t code;
  Be16 checksum;
  Be32 flags;
  Ipv6Address target;
};
static_assert(sizeof(NeighbourMessage) == 24);

struct TargetMacOption {
  std::uint8_t type = 2;
  std::uint8_t length = 1;  // in units of 8 bytes
  MacAddress mac;
};
static_assert(sizeof(TargetMacOption) == 8);

template <class Header>
void append_header(ByteVector& frame, const Header& header) {
  std::ranges::copy(std::bit_cast<std::array<std::uint8_t, sizeof header>>(header),
                    std::back_inserter(frame));
}

/// The Ethernet header of a reply, with the question's tag and type.
ByteVector reply_to(ByteSpan frame, Layout layout, const HostAddress& own) {
  ByteVector reply(frame.begin(), frame.begin() + layout.ip);
  auto& ethernet = header_at<EthernetHeader>(reply.data());
  ethernet.destination = std::exchange(ethernet.source, own.mac);
  return reply;
}

/// Null if the frame is not ARP for IPv4.
const ArpPacket* arp_in(ByteSpan frame, Layout layout) {
  if (layout.network != Network::kOther || frame.size() < layout.ip + sizeof(ArpPacket) ||
      type_before(frame.data(), layout.ip) != kEtherTypeArp)
    return nullptr;
  const auto& arp = header_at<ArpPacket>(frame.data(), layout.ip);
  return arp.format == ArpPacket::kIpv4OverEthernet ? &arp : nullptr;
}

ByteVector with_arp(ByteVector frame, std::uint16_t operation, const HostAddress& own,
                    const HostAddress& target) {
  append_header(
      frame, ArpPacket{ArpPacket::kIpv4OverEthernet, operation, own.mac, own.ipv4, target.mac, target.ipv4});
  frame.resize(kSmallestFrame);
  return frame;
}

ByteVector answer_solicitation(ByteSpan frame, Layout layout, const HostAddress& own) {
  const std::size_t message_at = layout.ip + kIpv6Size;
  if (frame.size() < message_at + sizeof(NeighbourMessage)) return {};
  const auto& ip = header_at<Ipv6Header>(frame.data(), layout.ip);
  const auto& question = header_at<NeighbourMessage>(frame.data(), message_at);
  if (ip.next_header != kProtocolIcmpv6 || ip.hop_limit != kOnLinkHopLimit ||
      question.type != NeighbourMessage::kSolicitation || question.target != own.ipv6)
    return {};

  // A question from :: tests for a duplicate address, and is answered to all nodes (section 7.2.4).
  constexpr Ipv6Address kAllNodes{0xFF, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
  const bool solicited = ip.source != Ipv6Address{};
  constexpr std::uint16_t kLength = sizeof(NeighbourMessage) + sizeof(TargetMacOption);
  ByteVector reply = reply_to(frame, layout, own);
  append_header(reply, Ipv6Header{Ipv6Header::kVersion, kLength, kProtocolIcmpv6, kOnLinkHopLimit, own.ipv6,
                                  solicited ? ip.source : kAllNodes});
  append_header(reply,
                NeighbourMessage{NeighbourMessage::kAdvertisement, 0, 0,
                                 NeighbourMessage::kOverride | (solicited ? NeighbourMessage::kSolicited : 0),
                                 own.ipv6});
  append_header(reply, TargetMacOption{.mac = own.mac});
  const ByteSpan summed = ByteSpan(reply).subspan(layout.ip + offsetof(Ipv6Header, source));
  header_at<NeighbourMessage>(reply.data(), message_at).checksum =
      checksum_for(kLength + kProtocolIcmpv6 + sum_of_words(summed));
  return reply;
}

}  // namespace

ByteVector answer_neighbour(ByteSpan frame, Layout layout, const HostAddress& own) {
  if (layout.telemetry != 0 || layout.outer != 0) return {};
  if (layout.network == Network::kIpv6) return answer_solicitation(frame, layout, own);
  const ArpPacket* const arp = arp_in(frame, layout);
  if (arp == nullptr || arp->operation != ArpPacket::kRequest || arp->target != own.ipv4) return {};
  return with_arp(reply_to(frame, layout, own), ArpPacket::kReply, own, {arp->sender_mac, arp->sender});
}

ByteVector arp_request(const HostAddress& own, const Ipv4Address& wanted, std::optional<int> vlan) {
  constexpr MacAddress kBroadcast{0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF};
  ByteVector frame;
  append_header(frame, EthernetHeader{kBroadcast, own.mac, vlan ? kEtherTypeVlan : kEtherTypeArp});
  if (vlan) append_header(frame, VlanTag{static_cast<std::uint16_t>(*vlan), kEtherTypeArp});
  return with_arp(std::move(frame), ArpPacket::kRequest, own, {.ipv4 = wanted});
}

std::optional<MacAddress> mac_from_arp(ByteSpan frame, const Ipv4Address& wanted) {
  const ArpPacket* const arp = arp_in(frame, parse_layout(frame));
  return arp != nullptr && arp->sender == wanted ? std::optional(arp->sender_mac) : std::nullopt;
}

}  // namespace sluice
