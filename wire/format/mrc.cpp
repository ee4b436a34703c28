#include "wire/format/mrc.hpp"

#include <algorithm>
#include <bit>

#include "wire/format/telemetry.hpp"

namespace sluice::mrc {
namespace {

constexpr std::uint8_t kSkipOnce = 0x20;
constexpr std::uint8_t kMarkMask = 0x60;
constexpr std::uint8_t kProbeAnswer = 0x02;
constexpr Bytes kReceivedUnit = 256;
constexpr unsigned kKeptAfterBth = 8;  // the METH, and room for a TSETH

struct EndsField {
  Be16 requester;
  Be16 responder;
};

/// The SACK extended transport header, and CC_STATE.
struct Seth {
  std::uint8_t reserved;
  std::uint8_t flags;
  Be16 trigger;
  Be16 flow_label;  // the entropy's other half, which stays 0
  Be16 source_port;
  EndsField ends;
  Be32 cumulative;
  Be16 cc_type_and_range;
  Be16 bitmap_offset;
  Be64 bitmap;
  Be16 service_time;
  Be16 out_of_order;
  Be32 received;
};
static_assert(sizeof(Seth) == kSackSize);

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

std::array<std::uint8_t, kSackSize> Sack::encode() const {
  Seth seth{};
  seth.flags = static_cast<std::uint8_t>((is_marked ? kSkipOnce : 0) | (answers_probe ? kProbeAnswer : 0));
  seth.trigger = static_cast<std::uint16_t>(trigger);
  seth.source_port = source_port;
  seth.ends = {ends.requester, ends.responder};
  seth.cumulative = cumulative.bits();
  seth.bitmap_offset = static_cast<std::uint16_t>(bitmap_offset);
  seth.bitmap = bitmap;
  seth.service_time =
      static_cast<std::uint16_t>(std::min<std::int64_t>(service_time / kTimestampUnit, 0xFFFF));
  seth.out_of_order = out_of_order & 0x7FFFU;
  seth.received = static_cast<std::uint32_t>((received + kReceivedUnit - 1) / kReceivedUnit) & kLow24Bits;
  return bytes_of(seth);
}

Sack Sack::decode(const std::uint8_t* bytes) {
  const auto& seth = header_at<Seth>(bytes);
  return {.is_marked = (seth.flags & kMarkMask) != 0,
          .answers_probe = (seth.flags & kProbeAnswer) != 0,
          .trigger = static_cast<std::int16_t>(seth.trigger),
          .source_port = seth.source_port,
          .ends = {seth.ends.requester, seth.ends.responder},
          .cumulative = Psn(seth.cumulative),
          .bitmap_offset = static_cast<std::int16_t>(seth.bitmap_offset),
          .bitmap = seth.bitmap,
          .service_time = seth.service_time.value() * kTimestampUnit,
          .out_of_order = low16(seth.out_of_order & 0x7FFFU),
          .received = (seth.received & kLow24Bits) * kReceivedUnit};
}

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
