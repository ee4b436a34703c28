#include "wire/format/mrc.hpp"

#include <algorithm>
#include <bit>

#include "wire/format/telemetry.hpp"

namespace sluice::mrc {
namespace {

constexpr unsigned kKeptAfterBth = 8;  // the METH, and room for a TSETH

/// The NACK extended transport header.
struct Neth {
  Be16 flags;
  std::uint8_t reason;
  std::uint8_t vendor_code;
  Be16 flow_label;
  Be16 source_port;
  EndsField ends;
  Be32 psn;
  Be32 cc_word;  // cc_type in its top four bits
};
static_assert(sizeof(Neth) == kNethSize);

/// The probe extended transport header.
struct Peth {
  Be32 flags;
  Be16 id;
  Be16 reserved;
  EndsField ends;
  Be32 timestamp;
};
static_assert(sizeof(Peth) == kPethSize);

template <class Header>
auto bytes_of(const Header& header) {
  return std::bit_cast<std::array<std::uint8_t, sizeof header>>(header);
}

bool holds_write(FrameView frame, Layout layout) {
  return layout.bth != 0 && is_mrc_write(bth_of(frame.data(), layout).opcode);
}

/// It leaves IPv4's checksum wrong.
void set_dscp(std::uint8_t* frame, Layout layout, unsigned dscp) {
  const unsigned field = dscp << 2U | (traffic_class(frame, layout) & kEcnMask);
  if (const Layout outer = outermost(layout); outer.network == Network::kIpv4) {
    header_at<Ipv4Header>(frame, outer.ip).traffic_class = static_cast<std::uint8_t>(field);
  } else {
    header_at<Ipv6Header>(frame, outer.ip).set_traffic_class(field);
  }
  if (layout.is_tagged) header_at<VlanTag>(frame, kEthernetSize).set_priority(dscp / 8);
}

}  // namespace

std::array<std::uint8_t, kNethSize> Nack::encode() const {
  Neth neth{};
  neth.reason = reason;
  neth.source_port = source_port;
  neth.ends = {ends.requester, ends.responder};
  neth.psn = psn.bits();
  neth.cc_word = 2U << 28U;
  return bytes_of(neth);
}

Nack Nack::decode(const std::uint8_t* bytes) {
  const auto& neth = header_at<Neth>(bytes);
  return {neth.reason, neth.source_port, {neth.ends.requester, neth.ends.responder}, Psn(neth.psn)};
}

std::array<std::uint8_t, kPethSize> encode_probe(std::uint16_t id, Ends ends) {
  Peth peth{};
  peth.id = id;
  peth.ends = {ends.requester, ends.responder};
  return bytes_of(peth);
}

std::uint16_t probe_id(const std::uint8_t* bytes) { return header_at<Peth>(bytes).id; }

std::optional<Bytes> trim(FrameView frame, Layout layout, bool at_last_hop) {
  const unsigned size = layout.bth + kBthSize + kKeptAfterBth;
  if (!holds_write(frame, layout) || frame.stored.size() <= size) return std::nullopt;
  std::uint8_t* const data = frame.data();
  set_dscp(data, layout, at_last_hop ? kTrimmedAtLastHopDscp : kTrimmedDscp);
  // The UDP length stays, and tells what the packet was.
  if (layout.outer != 0) header_at<Ipv6Header>(data, layout.outer).payload_length = low16(size - layout.ip);
  if (layout.network == Network::kIpv6) {
    header_at<Ipv6Header>(data, layout.ip).payload_length = low16(size - layout.ports);
    return size;
  }
  auto& ip = header_at<Ipv4Header>(data, layout.ip);
  ip.total_length = low16(size - layout.ip);
  ip.checksum = 0;
  ip.checksum = checksum_for(sum_of_words({data + layout.ip, data + layout.ports}));
  return size;
}

std::optional<Trimmed> Trimmed::parse(FrameView frame, Layout layout) {
  if (!holds_write(frame, layout) || !is_trimmed(frame.data(), layout)) return std::nullopt;
  const auto& udp = header_at<UdpHeader>(frame.data(), layout.ports);
  const Bth& bth = bth_of(frame.data(), layout);
  return Trimmed{bth.destination_qp(),
                 bth.psn(),
                 udp.source_port,
                 udp.length,
                 bth.is_retransmission(),
                 traffic_class(frame.data(), layout) >> 2U == kTrimmedAtLastHopDscp,
                 layout.telemetry != 0
                     ? telemetry::read_tag(frame.stored.subspan(layout.telemetry)).value_or(Tag())
                     : Tag()};
}

}  // namespace sluice::mrc
