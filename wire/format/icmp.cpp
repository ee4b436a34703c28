#include "wire/format/icmp.hpp"

#include "wire/format/append_header.hpp"

namespace sluice {
namespace {

struct IcmpHeader {
  std::uint8_t type;
  std::uint8_t code;
  Be16 checksum;
  Be32 rest;
};
static_assert(sizeof(IcmpHeader) == 8);

/// What differs between the versions.
struct IcmpNumbers {
  std::uint8_t protocol;
  std::uint8_t echo_request;
  std::uint8_t echo_reply;
  std::array<std::array<std::uint8_t, 2>, 4> errors;  // the type and the code, by IcmpError
  std::size_t longest_quote;  // so that an error has 576 bytes (RFC 1812 4.3.2.3) or 1280 (RFC 4443 2.4)
};

constexpr IcmpNumbers kIcmpv4Numbers{kProtocolIcmp, 8, 0, {{{3, 0}, {3, 1}, {3, 3}, {11, 0}}}, 576 - 28};
constexpr IcmpNumbers kIcmpv6Numbers{
    kProtocolIcmpv6, 128, 129, {{{1, 0}, {1, 3}, {1, 4}, {3, 0}}}, 1280 - 48};

const IcmpNumbers& numbers_for(const IpPacket& packet) {
  return packet.is_v6() ? kIcmpv6Numbers : kIcmpv4Numbers;
}

bool is_icmp_error(const IpPacket& packet) {
  if (packet.protocol() != numbers_for(packet).protocol) return false;
  if (packet.payload().empty()) return true;
  const std::uint8_t type = packet.payload().front();
  return packet.is_v6() ? type < 128 : type == 3 || type == 4 || type == 5 || type == 11 || type == 12;
}

bool is_later_fragment(const IpPacket& packet) {
  constexpr unsigned kOffsetBits = 0x1FFF;
  return !packet.is_v6() && (header_at<Ipv4Header>(packet.bytes().data()).fragment & kOffsetBits) != 0;
}

std::vector<std::uint8_t> icmp_answer(const IpPacket& packet, const IpAddress& from, unsigned dscp,
                                      const IcmpHeader& header, std::span<const std::uint8_t> data) {
  constexpr std::uint8_t kUsualTimeToLive = 64;
  const Layout layout = packet.layout();
  const std::size_t ip_at = layout.telemetry != 0 ? layout.telemetry : layout.ip;
  std::vector<std::uint8_t> frame(packet.frame().data(), packet.frame().data() + ip_at);
  auto& ethernet = header_at<EthernetHeader>(frame.data());
  std::swap(ethernet.destination, ethernet.source);
  header_at<Be16>(frame.data(), ip_at - sizeof(Be16)) = packet.is_v6() ? kEtherTypeIpv6 : kEtherTypeIpv4;

  const IpAddress to = packet.source();
  const std::size_t length = sizeof header + data.size();
  if (packet.is_v6()) {
    Ipv6Header ip{Ipv6Header::kVersion, low16(length), kProtocolIcmpv6, kUsualTimeToLive, from.v6(), to.v6()};
    ip.set_traffic_class(dscp << 2U);
    append_header(frame, ip);
  } else {
    append_header(frame, Ipv4Header{Ipv4Header::kWithoutOptions, static_cast<std::uint8_t>(dscp << 2U),
                                    low16(kIpv4Size + length), 0, Ipv4Header::kDontFragment, kUsualTimeToLive,
                                    kProtocolIcmp, 0, from.v4(), to.v4()});
    header_at<Ipv4Header>(frame.data(), ip_at).checksum =
        checksum_for(sum_of_words(std::span(frame).subspan(ip_at)));
  }
  const std::size_t message_at = frame.size();
  append_header(frame, header);
  frame.insert(frame.end(), data.begin(), data.end());
  header_at<IcmpHeader>(frame.data(), message_at).checksum =
      icmp_checksum(std::span(frame).subspan(message_at), from, to);
  frame.resize(std::max<std::size_t>(frame.size(), kSmallestFrame));
  return frame;
}

}  // namespace

std::uint16_t icmp_checksum(std::span<const std::uint8_t> message, const IpAddress& from,
                            const IpAddress& to) {
  std::uint32_t sum = sum_of_words(message.first(message.size() / 2 * 2));
  if (message.size() % 2 != 0) sum += std::uint32_t{message.back()} << 8U;
  if (from.is_v6())
    sum += sum_of_words(from.v6()) + sum_of_words(to.v6()) + low16(message.size()) + kProtocolIcmpv6;
  return checksum_for(sum);
}

std::vector<std::uint8_t> echo_reply(const IpPacket& packet) {
  const IcmpNumbers& numbers = numbers_for(packet);
  const std::span<const std::uint8_t> message = packet.payload();
  if (packet.protocol() != numbers.protocol || packet.is_fragment() || message.size() < sizeof(IcmpHeader))
    return {};
  const auto& request = header_at<IcmpHeader>(message.data());
  if (request.type != numbers.echo_request ||
      icmp_checksum(message, packet.source(), packet.destination()) != 0)
    return {};
  // It keeps the request's class, so that `ping -Q` tries one priority both ways.
  return icmp_answer(packet, packet.destination(),
                     traffic_class(packet.frame().data(), packet.layout()) >> 2U,
                     {numbers.echo_reply, 0, 0, request.rest}, message.subspan(sizeof request));
}

std::vector<std::uint8_t> icmp_error(const IpPacket& packet, IcmpError error, const IpAddress& from) {
  constexpr unsigned kInternetworkControl = 48;  // RFC 1812 section 4.3.2.5
  if (is_later_fragment(packet) || is_icmp_error(packet) || !packet.source().is_unicast() ||
      !packet.destination().is_unicast())
    return {};
  const IcmpNumbers& numbers = numbers_for(packet);
  const auto [type, code] = numbers.errors[static_cast<std::size_t>(error)];
  const std::span<const std::uint8_t> quote = packet.bytes();
  return icmp_answer(packet, from, kInternetworkControl, {type, code, 0, 0},
                     quote.first(std::min(quote.size(), numbers.longest_quote)));
}

}  // namespace sluice
