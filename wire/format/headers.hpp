// Ethernet, 802.1Q, IP and UDP headers.
#pragma once

#include <span>

#include "wire/format/address.hpp"

namespace sluice {

inline constexpr unsigned kEthernetSize = 14;
inline constexpr unsigned kVlanTagSize = 4;
inline constexpr unsigned kIpv4Size = 20;
inline constexpr unsigned kIpv6Size = 40;
inline constexpr unsigned kUdpSize = 8;

inline constexpr std::uint16_t kEtherTypeIpv4 = 0x0800;
inline constexpr std::uint16_t kEtherTypeIpv6 = 0x86DD;
inline constexpr std::uint16_t kEtherTypeVlan = 0x8100;
inline constexpr std::uint16_t kEtherTypeServiceVlan = 0x88A8;  ///< the outer tag of QinQ
inline constexpr std::uint16_t kEtherTypeMacControl = 0x8808;
inline constexpr std::uint16_t kEtherTypeTelemetry = 0x88B6;  ///< for local experiments

inline constexpr std::uint8_t kProtocolIpv4 = 4;
inline constexpr std::uint8_t kProtocolIpv6 = 41;
inline constexpr std::uint8_t kProtocolTcp = 6;
inline constexpr std::uint8_t kProtocolUdp = 17;
inline constexpr std::uint16_t kRocePort = 4791;

// The low two bits of the traffic class (RFC 3168). The DSCP is the other six.
inline constexpr unsigned kEcnMask = 3;
inline constexpr unsigned kEcnCapable = 2;  // ECT(0)
inline constexpr unsigned kEcnCongested = 3;

/// Of an even number of bytes, for fold_checksum().
inline std::uint32_t sum_of_words(std::span<const std::uint8_t> bytes) {
  std::uint32_t sum = 0;
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Be16)) sum += header_at<Be16>(bytes.data(), at);
  return sum;
}

/// Ones' complement addition, for a sum of a few 16-bit words.
constexpr std::uint32_t fold_checksum(std::uint32_t sum) {
  sum = (sum & 0xFFFFU) + (sum >> 16U);
  return (sum + (sum >> 16U)) & 0xFFFFU;
}

constexpr std::uint16_t checksum_for(std::uint32_t sum) { return low16(~fold_checksum(sum)); }

struct EthernetHeader {
  MacAddress destination;
  MacAddress source;
  Be16 type;
};
static_assert(sizeof(EthernetHeader) == kEthernetSize);

/// It follows kEtherTypeVlan.
struct VlanTag {
  Be16 control;
  Be16 next_type;

  [[nodiscard]] unsigned priority() const { return control >> 13U; }
  void set_priority(unsigned priority) { control = low16(priority << 13U | (control & 0x1FFFU)); }
};
static_assert(sizeof(VlanTag) == kVlanTagSize);

struct Ipv4Header {
  static constexpr std::uint8_t kWithoutOptions = 0x45;
  static constexpr std::uint16_t kDontFragment = 0x4000;
  static constexpr std::uint16_t kFragmentBits = 0x3FFF;  ///< "more fragments" and the offset

  std::uint8_t version_and_length;
  std::uint8_t traffic_class;
  Be16 total_length;
  Be16 identification;
  Be16 fragment;
  std::uint8_t time_to_live;
  std::uint8_t protocol;
  Be16 checksum;
  Ipv4Address source;
  Ipv4Address destination;

  /// With its options.
  [[nodiscard]] unsigned size() const { return (version_and_length & 0x0FU) * 4; }
};
static_assert(sizeof(Ipv4Header) == kIpv4Size);

struct Ipv6Header {
  static constexpr std::uint32_t kVersion = 6U << 28U;

  Be32 first_word;  ///< the version, the traffic class and the flow label
  Be16 payload_length;
  std::uint8_t next_header;
  std::uint8_t hop_limit;
  Ipv6Address source;
  Ipv6Address destination;

  [[nodiscard]] unsigned traffic_class() const { return first_word >> 20U & 0xFFU; }
  void set_traffic_class(unsigned field) { first_word = (first_word & ~(0xFFU << 20U)) | field << 20U; }
};
static_assert(sizeof(Ipv6Header) == kIpv6Size);

/// TCP's ports are in the same places.
struct UdpHeader {
  Be16 source_port;
  Be16 destination_port;
  Be16 length;
  Be16 checksum;
};
static_assert(sizeof(UdpHeader) == kUdpSize);

inline const EthernetHeader& ethernet_of(const std::uint8_t* frame) {
  return header_at<EthernetHeader>(frame);
}

}  // namespace sluice
