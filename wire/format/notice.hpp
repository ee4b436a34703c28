// What an algorithm in one switch sends to itself in another. docs/switch-plugins.md has the layout.
#pragma once

#include "wire/format/frame_view.hpp"
#include "wire/format/layout.hpp"

namespace sluice {

/// It has both a PCP and a DSCP, so that it takes the class of CNPs whichever a switch trusts.
struct NoticeFrame {
  static constexpr MacAddress kDestination{0x03, 0x53, 0x50, 0x00, 0x00, 0x02};
  static constexpr std::uint16_t kUdpPort = 53350;
  static constexpr unsigned kDscp = 48;
  using Content = std::array<std::uint8_t, 16>;

  EthernetHeader ethernet;
  VlanTag vlan;
  Ipv4Header ip;
  UdpHeader udp;
  Be32 from_edge;
  Be32 to_edge;
  Content content;

  static NoticeFrame make(const MacAddress& source, std::uint32_t from, std::uint32_t to,
                          const Content& content) {
    constexpr std::uint16_t kIpSize = sizeof(NoticeFrame) - offsetof(NoticeFrame, ip);
    NoticeFrame frame{{kDestination, source, kEtherTypeVlan},
                      {kDscp / 8 << 13U, kEtherTypeIpv4},
                      {Ipv4Header::kWithoutOptions,
                       kDscp << 2U,
                       kIpSize,
                       0,
                       Ipv4Header::kDontFragment,
                       64,
                       kProtocolUdp,
                       0,
                       {},
                       {255, 255, 255, 255}},
                      {kUdpPort, kUdpPort, kIpSize - kIpv4Size, 0},
                      from,
                      to,
                      content};
    frame.ip.checksum =
        checksum_for(sum_of_words(std::bit_cast<std::array<std::uint8_t, kIpv4Size>>(frame.ip)));
    return frame;
  }

  /// Null for any other frame.
  static const NoticeFrame* in(FrameView frame) {
    const bool is_one =
        frame.stored.size() == sizeof(NoticeFrame) && ethernet_of(frame.data()).destination == kDestination;
    return is_one ? &header_at<NoticeFrame>(frame.data()) : nullptr;
  }
};
static_assert(sizeof(NoticeFrame) == 70);

}  // namespace sluice
