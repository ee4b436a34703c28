#include "wire/format/roce_route.hpp"

#include "wire/format/segments.hpp"
#include "wire/format/telemetry.hpp"

namespace sluice {
namespace {

/// Puts headers one after the other.
class HeaderWriter {
 public:
  explicit HeaderWriter(std::uint8_t* frame) : next_(frame) {}

  template <class Header>
  Header& add(const Header& header) {
    return header_at<Header>(std::exchange(next_, next_ + sizeof header)) = header;
  }

 private:
  std::uint8_t* next_;
};

}  // namespace

RoceRoute::Prefix RoceRoute::prefix() const {
  constexpr std::uint8_t kHopLimit = 64;
  Prefix bytes{};
  HeaderWriter writer(bytes.data());

  Be16* type = &writer.add(EthernetHeader{destination.mac, source.mac, 0}).type;
  if (encapsulation.vlan) {
    *type = kEtherTypeVlan;
    VlanTag& tag = writer.add(VlanTag{static_cast<std::uint16_t>(*encapsulation.vlan), 0});
    tag.set_priority(pcp);
    type = &tag.next_type;
  }
  if (const TelemetryShape shape = encapsulation.telemetry; shape.exists()) {
    *type = kEtherTypeTelemetry;
    writer.add(telemetry::Header{shape.flags(), 0});
    if (shape.is_tagged) writer.add(telemetry::SendersTag{tag_owner, {}});
    for (unsigned hop = 0; hop < shape.hops; ++hop) writer.add(Be64{});
    type = &writer.add(Be16{});
  }
  *type = encapsulation.ipv6 || encapsulation.source_route ? kEtherTypeIpv6 : kEtherTypeIpv4;

  const auto field = static_cast<std::uint8_t>(dscp << 2U | kEcnCapable);
  const auto add_ipv6 = [&](std::uint8_t next_header, const Ipv6Address& to) {
    writer.add(Ipv6Header{Ipv6Header::kVersion, 0, next_header, kHopLimit, source.ipv6, to})
        .set_traffic_class(field);
  };
  if (encapsulation.source_route)
    add_ipv6(encapsulation.ipv6 ? kProtocolIpv6 : kProtocolIpv4, segments::address_of({}));
  if (encapsulation.ipv6) {
    add_ipv6(kProtocolUdp, destination.ipv6);
  } else {
    // The identification stays 0, which RFC 6864 allows in a datagram that cannot be fragmented.
    writer.add(Ipv4Header{Ipv4Header::kWithoutOptions, field, 0, 0, Ipv4Header::kDontFragment, kHopLimit,
                          kProtocolUdp, 0, source.ipv4, destination.ipv4});
  }
  writer.add(UdpHeader{source_port, kRocePort, 0, 0});
  writer.add(Bth{{}, 0, partition, destination_qp, 0});
  return bytes;
}

}  // namespace sluice
