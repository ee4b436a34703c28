#include "wire/format/neighbours.hpp"

#include <algorithm>
#include <utility>

#include "wire/format/append_header.hpp"
#include "wire/format/icmp.hpp"

namespace sluice {
namespace {

using ByteSpan = std::span<const std::uint8_t>;
using ByteVector = std::vector<std::uint8_t>;

constexpr std::uint16_t kEtherTypeArp = 0x0806;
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
  static constexpr std::uint32_t kRouter = 1U << 31U;
  static constexpr std::uint32_t kSolicited = 1U << 30U;
  static constexpr std::uint32_t kOverride = 1U << 29U;

  std::uint8_t type;
  std::uint8_t code;
  Be16 checksum;
  Be32 flags;
  Ipv6Address target;
};
static_assert(sizeof(NeighbourMessage) == 24);

struct MacOption {
  static constexpr std::uint8_t kOfSource = 1;
  static constexpr std::uint8_t kOfTarget = 2;

  std::uint8_t type;
  std::uint8_t length = 1;  // in units of 8 bytes
  MacAddress mac;
};
static_assert(sizeof(MacOption) == 8);

/// The Ethernet header of a question.
ByteVector question_to(const MacAddress& group, const HostAddress& own, std::uint16_t type,
                       std::optional<int> vlan) {
  ByteVector frame;
  append_header(frame, EthernetHeader{group, own.mac, vlan ? kEtherTypeVlan : type});
  if (vlan) append_header(frame, VlanTag{static_cast<std::uint16_t>(*vlan), type});
  return frame;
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

ByteVector with_neighbour_message(ByteVector frame, const HostAddress& own, const Ipv6Address& to,
                                  const NeighbourMessage& message) {
  constexpr std::uint16_t kLength = sizeof(NeighbourMessage) + sizeof(MacOption);
  const bool asks = message.type == NeighbourMessage::kSolicitation;
  append_header(frame,
                Ipv6Header{Ipv6Header::kVersion, kLength, kProtocolIcmpv6, kOnLinkHopLimit, own.ipv6, to});
  append_header(frame, message);
  append_header(frame, MacOption{.type = asks ? MacOption::kOfSource : MacOption::kOfTarget, .mac = own.mac});
  header_at<NeighbourMessage>(frame.data(), frame.size() - kLength).checksum =
      icmp_checksum(ByteSpan(frame).last(kLength), IpAddress(own.ipv6), IpAddress(to));
  return frame;
}

std::optional<NeighbourClaim> claim_in_message(ByteSpan frame, Layout layout) {
  const auto& ip = header_at<Ipv6Header>(frame.data(), layout.ip);
  ByteSpan body = frame.subspan(layout.ip + kIpv6Size);
  if (ip.next_header != kProtocolIcmpv6 || ip.hop_limit != kOnLinkHopLimit ||
      ip.payload_length < sizeof(NeighbourMessage) || ip.payload_length > body.size())
    return std::nullopt;
  body = body.first(ip.payload_length);
  const auto& message = header_at<NeighbourMessage>(body.data());
  const bool asks = message.type == NeighbourMessage::kSolicitation;
  if ((!asks && message.type != NeighbourMessage::kAdvertisement) || message.code != 0 ||
      icmp_checksum(body, IpAddress(ip.source), IpAddress(ip.destination)) != 0)
    return std::nullopt;

  NeighbourClaim claim{IpAddress(asks ? ip.source : message.target), ethernet_of(frame.data()).source,
                       asks ? std::optional(IpAddress(message.target)) : std::nullopt};
  for (ByteSpan options = body.subspan(sizeof message); options.size() >= sizeof(MacOption);) {
    const auto& option = header_at<MacOption>(options.data());
    const std::size_t size = option.length * sizeof option;
    if (size == 0 || size > options.size()) return std::nullopt;
    if (option.type == (asks ? MacOption::kOfSource : MacOption::kOfTarget)) claim.mac = option.mac;
    options = options.subspan(size);
  }
  return claim;
}

ByteVector answer_solicitation(ByteSpan frame, Layout layout, const HostAddress& own, bool is_router) {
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
  const std::uint32_t flags = NeighbourMessage::kOverride | (solicited ? NeighbourMessage::kSolicited : 0) |
                              (is_router ? NeighbourMessage::kRouter : 0);
  return with_neighbour_message(reply_to(frame, layout, own), own, solicited ? ip.source : kAllNodes,
                                {NeighbourMessage::kAdvertisement, 0, 0, flags, own.ipv6});
}

}  // namespace

ByteVector answer_neighbour(ByteSpan frame, Layout layout, const HostAddress& own, bool is_router) {
  if (layout.telemetry != 0 || layout.outer != 0) return {};
  if (layout.network == Network::kIpv6) return answer_solicitation(frame, layout, own, is_router);
  const ArpPacket* const arp = arp_in(frame, layout);
  if (arp == nullptr || arp->operation != ArpPacket::kRequest || arp->target != own.ipv4) return {};
  return with_arp(reply_to(frame, layout, own), ArpPacket::kReply, own, {arp->sender_mac, arp->sender});
}

ByteVector arp_request(const HostAddress& own, const Ipv4Address& wanted, std::optional<int> vlan) {
  constexpr MacAddress kBroadcast{0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF};
  return with_arp(question_to(kBroadcast, own, kEtherTypeArp, vlan), ArpPacket::kRequest, own,
                  {.ipv4 = wanted});
}

ByteVector neighbour_solicitation(const HostAddress& own, const Ipv6Address& wanted,
                                  std::optional<int> vlan) {
  // RFC 4291 section 2.7.1, and RFC 2464 section 7.
  const Ipv6Address group{0xFF, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0xFF, wanted[13], wanted[14], wanted[15]};
  const MacAddress group_mac{0x33, 0x33, group[12], group[13], group[14], group[15]};
  return with_neighbour_message(question_to(group_mac, own, kEtherTypeIpv6, vlan), own, group,
                                {NeighbourMessage::kSolicitation, 0, 0, 0, wanted});
}

std::optional<NeighbourClaim> neighbour_claim(ByteSpan frame, Layout layout) {
  if (layout.telemetry != 0 || layout.outer != 0) return std::nullopt;
  if (layout.network == Network::kIpv6) return claim_in_message(frame, layout);
  const ArpPacket* const arp = arp_in(frame, layout);
  if (arp == nullptr) return std::nullopt;
  return NeighbourClaim{
      IpAddress(arp->sender), arp->sender_mac,
      arp->operation == ArpPacket::kRequest ? std::optional(IpAddress(arp->target)) : std::nullopt};
}

std::optional<MacAddress> mac_from_arp(ByteSpan frame, const Ipv4Address& wanted) {
  const ArpPacket* const arp = arp_in(frame, parse_layout(frame));
  return arp != nullptr && arp->sender == wanted ? std::optional(arp->sender_mac) : std::nullopt;
}

}  // namespace sluice
