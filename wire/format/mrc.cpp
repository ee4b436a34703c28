#include "wire/format/mrc.hpp"

#include <algorithm>

namespace sluice::mrc {
namespace {

constexpr std::uint8_t kSkipOnce = 0x20;
constexpr std::uint8_t kMarkMask = 0x60;
constexpr std::uint8_t kProbeAnswer = 0x02;
constexpr Bytes kReceivedUnit = 256;
constexpr unsigned kKeptAfterBth = 8;  // the METH, and room for a TSETH

// The SETH, NETH and PETH have these in the same places. The flow label's half of the entropy stays 0.
constexpr std::size_t kSourcePortOffset = 6;
constexpr std::size_t kPsnWordOffset = 12;

void write_ends(std::uint8_t* bytes, Ends ends) {
  store_be16(bytes + 8, ends.requester);
  store_be16(bytes + 10, ends.responder);
}

Ends read_ends(const std::uint8_t* bytes) { return {load_be16(bytes + 8), load_be16(bytes + 10)}; }

bool holds_write(FrameView frame, Layout layout) {
  return layout.bth != 0 && is_mrc_write(Opcode{frame.data()[layout.bth]});
}

void set_dscp(std::uint8_t* frame, Layout layout, unsigned dscp) {
  const unsigned field = dscp << 2U | (traffic_class(frame, layout) & kEcnMask);
  const Layout outer = outermost(layout);
  const unsigned shift = outer.network == Network::kIpv4 ? 0 : 4;
  store_be16(frame + outer.ip, (load_be16(frame + outer.ip) & ~(0xFFU << shift)) | field << shift);
  if (layout.is_tagged)
    frame[kEthernetSize] = static_cast<std::uint8_t>((frame[kEthernetSize] & 0x1FU) | dscp / 8 << 5U);
}

}  // namespace

std::array<std::uint8_t, kSackSize> Sack::encode() const {
  std::array<std::uint8_t, kSackSize> bytes{};
  bytes[1] = static_cast<std::uint8_t>((is_marked ? kSkipOnce : 0) | (answers_probe ? kProbeAnswer : 0));
  store_be16(&bytes[2], static_cast<std::uint16_t>(trigger));
  store_be16(&bytes[kSourcePortOffset], source_port);
  write_ends(bytes.data(), ends);
  store_be32(&bytes[kPsnWordOffset], cumulative.bits());
  store_be16(&bytes[18], static_cast<std::uint16_t>(bitmap_offset));
  store_be64(&bytes[20], bitmap);
  store_be16(&bytes[28],
             static_cast<std::uint32_t>(std::min<std::int64_t>(service_time / kTimestampUnit, 0xFFFF)));
  store_be16(&bytes[30], out_of_order & 0x7FFFU);
  store_be32(&bytes[32],
             static_cast<std::uint32_t>((received + kReceivedUnit - 1) / kReceivedUnit) & kLow24Bits);
  return bytes;
}

Sack Sack::decode(const std::uint8_t* bytes) {
  return {.is_marked = (bytes[1] & kMarkMask) != 0,
          .answers_probe = (bytes[1] & kProbeAnswer) != 0,
          .trigger = static_cast<std::int16_t>(load_be16(bytes + 2)),
          .source_port = load_be16(bytes + kSourcePortOffset),
          .ends = read_ends(bytes),
          .cumulative = Psn(load_be32(bytes + kPsnWordOffset)),
          .bitmap_offset = static_cast<std::int16_t>(load_be16(bytes + 18)),
          .bitmap = load_be64(bytes + 20),
          .service_time = load_be16(bytes + 28) * kTimestampUnit,
          .out_of_order = static_cast<std::uint16_t>(load_be16(bytes + 30) & 0x7FFFU),
          .received = (load_be32(bytes + 32) & kLow24Bits) * kReceivedUnit};
}

std::array<std::uint8_t, kNethSize> Nack::encode() const {
  std::array<std::uint8_t, kNethSize> bytes{};
  bytes[2] = reason;
  store_be16(&bytes[kSourcePortOffset], source_port);
  write_ends(bytes.data(), ends);
  store_be32(&bytes[kPsnWordOffset], psn.bits());
  bytes[16] = 2U << 4U;  // cc_type
  return bytes;
}

Nack Nack::decode(const std::uint8_t* bytes) {
  return {bytes[2], load_be16(bytes + kSourcePortOffset), read_ends(bytes),
          Psn(load_be32(bytes + kPsnWordOffset))};
}

std::array<std::uint8_t, kPethSize> encode_probe(std::uint16_t id, Ends ends) {
  std::array<std::uint8_t, kPethSize> bytes{};
  store_be16(&bytes[4], id);
  write_ends(bytes.data(), ends);
  return bytes;
}

std::optional<Bytes> trim(FrameView frame, Layout layout, bool at_last_hop) {
  const unsigned size = layout.bth + kBthSize + kKeptAfterBth;
  if (!holds_write(frame, layout) || frame.stored.size() <= size) return std::nullopt;
  std::uint8_t* const data = frame.data();
  set_dscp(data, layout, at_last_hop ? kTrimmedAtLastHopDscp : kTrimmedDscp);
  // The UDP length stays, and tells what the packet was.
  if (layout.outer != 0) store_be16(data + layout.outer + 4, size - layout.ip);
  if (layout.network == Network::kIpv6) {
    store_be16(data + layout.ip + 4, size - layout.ports);
  } else {
    store_be16(data + layout.ip + 2, size - layout.ip);
    store_be16(data + layout.ip + 10, 0);
    store_be16(data + layout.ip + 10, ~fold_checksum(sum_of_words({data + layout.ip, data + layout.ports})));
  }
  return size;
}

std::optional<Trimmed> Trimmed::parse(FrameView frame, Layout layout) {
  if (!holds_write(frame, layout) || !is_trimmed(frame.data(), layout)) return std::nullopt;
  const unsigned dscp = traffic_class(frame.data(), layout) >> 2U;
  const std::uint8_t* const bth = frame.data() + layout.bth;
  return Trimmed{destination_qp_in(bth),
                 Psn(load_be32(bth + 8)),
                 load_be16(frame.data() + layout.ports),
                 load_be16(frame.data() + layout.ports + 4),
                 (bth[8] & kRetransmission) != 0,
                 dscp == kTrimmedAtLastHopDscp};
}

}  // namespace sluice::mrc
