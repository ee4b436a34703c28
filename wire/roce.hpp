// RoCEv2's transport headers (InfiniBand Architecture, volume 1, chapter 9 and annex A17).
#pragma once

#include <cstdint>
#include <optional>

#include "wire/frame.hpp"
#include "wire/headers.hpp"

namespace sluice {

inline constexpr unsigned kRethSize = 16;
inline constexpr unsigned kAethSize = 4;
inline constexpr unsigned kImmediateSize = 4;
inline constexpr unsigned kCnpReservedSize = 16;
inline constexpr unsigned kIcrcSize = 4;
inline constexpr std::uint32_t kLow24Bits = 0xFFFFFF;

enum class Opcode : std::uint8_t {
  kWriteFirst = 0x06,
  kWriteMiddle = 0x07,
  kWriteLast = 0x08,
  kWriteLastImmediate = 0x09,
  kWriteOnly = 0x0A,
  kWriteOnlyImmediate = 0x0B,
  kAcknowledge = 0x11,
  kCnp = 0x81,
};

constexpr bool is_write(Opcode opcode) {
  return opcode >= Opcode::kWriteFirst && opcode <= Opcode::kWriteOnlyImmediate;
}
constexpr bool is_control(Opcode opcode) { return opcode == Opcode::kAcknowledge || opcode == Opcode::kCnp; }
constexpr bool has_reth(Opcode opcode) {
  return opcode == Opcode::kWriteFirst || opcode == Opcode::kWriteOnly ||
         opcode == Opcode::kWriteOnlyImmediate;
}
constexpr bool has_immediate(Opcode opcode) {
  return opcode == Opcode::kWriteLastImmediate || opcode == Opcode::kWriteOnlyImmediate;
}

constexpr Opcode write_opcode(bool first, bool last, bool immediate) {
  if (!last) return first ? Opcode::kWriteFirst : Opcode::kWriteMiddle;
  if (first) return immediate ? Opcode::kWriteOnlyImmediate : Opcode::kWriteOnly;
  return immediate ? Opcode::kWriteLastImmediate : Opcode::kWriteLast;
}

/// The bytes between the BTH and the payload.
constexpr unsigned extension_size(Opcode opcode) {
  if (opcode == Opcode::kAcknowledge) return kAethSize;
  if (opcode == Opcode::kCnp) return kCnpReservedSize;
  return (has_reth(opcode) ? kRethSize : 0) + (has_immediate(opcode) ? kImmediateSize : 0);
}

/// The AETH's first byte.
namespace syndrome {
inline constexpr std::uint8_t kAck = 0x1F;  ///< with no credit count
inline constexpr std::uint8_t kSequenceError = 0x60;
/// Sluice's own, from the reserved NAK codes: the MSN field counts the packets missing from the PSN on.
inline constexpr std::uint8_t kLossReport = 0x7F;
constexpr bool is_ack(std::uint8_t code) { return code <= kAck; }
}  // namespace syndrome

/// Packets are counted in 64 bits, which never wrap; the wire carries the low 24.
using Sequence = std::int64_t;

class Psn {
 public:
  constexpr Psn() = default;
  explicit constexpr Psn(Sequence sequence) : bits_(static_cast<std::uint32_t>(sequence) & kLow24Bits) {}
  [[nodiscard]] constexpr std::uint32_t bits() const { return bits_; }

  /// The sequence number with these low bits that lies within 2^23 of `reference`.
  [[nodiscard]] constexpr Sequence nearest_to(Sequence reference) const {
    const std::uint32_t ahead = (bits_ - static_cast<std::uint32_t>(reference)) & kLow24Bits;
    return reference + (ahead <= kLow24Bits / 2 ? Sequence{ahead} : Sequence{ahead} - kLow24Bits - 1);
  }

 private:
  std::uint32_t bits_ = 0;
};

/// The transport headers of one packet. Only the fields that its opcode carries mean anything.
struct RoceHeaders {
  Opcode opcode{};
  bool ack_request = false;
  std::uint8_t syndrome = 0;  ///< AETH
  Psn psn{};
  std::uint32_t msn = 0;         ///< AETH
  std::uint32_t dma_length = 0;  ///< RETH
  std::uint64_t address = 0;     ///< RETH
  std::uint32_t key = 0;         ///< RETH
  std::uint32_t immediate = 0;
  Bytes payload_size = 0;  ///< without the pad
};

struct RocePacket : RoceHeaders {
  std::uint32_t destination_qp = 0;
  bool congested = false;                 ///< it carries a CE mark
  const std::uint8_t* payload = nullptr;  ///< null in a hollow frame
};

/// The length of the frame up to the end of the ICRC, by the IP header: Ethernet may have added padding.
inline Bytes ip_packet_end(const std::uint8_t* frame, Layout layout) {
  return layout.network == Network::kIpv4 ? layout.ip + load_be16(frame + layout.ip + 2)
                                          : layout.ip + kIpv6Size + load_be16(frame + layout.ip + 4);
}

/// Nothing if the frame is not RoCEv2 or is shorter than its headers say. It does not check the ICRC.
inline std::optional<RocePacket> parse_roce(const Frame& frame, Layout layout) {
  if (layout.bth == 0) return std::nullopt;
  const std::uint8_t* const data = frame.data();
  const std::uint8_t* const bth = data + layout.bth;
  RocePacket packet;
  packet.opcode = Opcode{bth[0]};
  const Bytes payload_offset = layout.bth + kBthSize + extension_size(packet.opcode);
  const Bytes end = ip_packet_end(data, layout);
  packet.payload_size = end - payload_offset - ((bth[1] >> 4U) & 3U) - kIcrcSize;
  if (packet.payload_size < 0 || end > frame.size() || payload_offset > std::ssize(frame.stored())) {
    return std::nullopt;
  }
  packet.destination_qp = load_be32(bth + 4) & kLow24Bits;
  packet.ack_request = (bth[8] & 0x80U) != 0;
  packet.psn = Psn(load_be32(bth + 8));
  packet.congested = (traffic_class(data, layout) & kEcnMask) == kEcnCongested;
  if (frame.is_whole()) packet.payload = data + payload_offset;

  const std::uint8_t* const extension = bth + kBthSize;
  if (packet.opcode == Opcode::kAcknowledge) {
    packet.syndrome = extension[0];
    packet.msn = load_be32(extension) & kLow24Bits;
  } else if (has_reth(packet.opcode)) {
    packet.address = load_be64(extension);
    packet.key = load_be32(extension + 8);
    packet.dma_length = load_be32(extension + 12);
  }
  if (has_immediate(packet.opcode)) packet.immediate = load_be32(data + payload_offset - kImmediateSize);
  return packet;
}

}  // namespace sluice
