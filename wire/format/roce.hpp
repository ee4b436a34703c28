// RoCEv2's transport headers (InfiniBand Architecture, volume 1, chapter 9 and annex A17).
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "cc/component.hpp"
#include "wire/format/address.hpp"
#include "wire/format/frame_view.hpp"
#include "wire/format/layout.hpp"

namespace sluice {

inline constexpr unsigned kRethSize = 16;
inline constexpr unsigned kAethSize = 4;
inline constexpr unsigned kImmediateSize = 4;
inline constexpr unsigned kCnpReservedSize = 16;
inline constexpr unsigned kMethSize = 4;
inline constexpr unsigned kSackSize = 36;  ///< the SETH and CC_STATE
inline constexpr unsigned kNethSize = 20;
inline constexpr unsigned kPethSize = 16;
inline constexpr unsigned kIcrcSize = 4;
inline constexpr std::uint32_t kLow24Bits = 0xFFFFFF;

enum class Opcode : std::uint8_t {
  kSendFirst = 0x00,
  kSendMiddle = 0x01,
  kSendLast = 0x02,
  kSendLastImmediate = 0x03,
  kSendOnly = 0x04,
  kSendOnlyImmediate = 0x05,
  kWriteFirst = 0x06,
  kWriteMiddle = 0x07,
  kWriteLast = 0x08,
  kWriteLastImmediate = 0x09,
  kWriteOnly = 0x0A,
  kWriteOnlyImmediate = 0x0B,
  kReadRequest = 0x0C,
  kReadResponseFirst = 0x0D,
  kReadResponseMiddle = 0x0E,
  kReadResponseLast = 0x0F,
  kReadResponseOnly = 0x10,
  kAcknowledge = 0x11,
  kCnp = 0x81,
  // MRC's WRITEs and its transport ACK are those above, with kMrcBits.
  kMrcAcknowledge = 0xD1,
  kMrcSack = 0xDC,
  kMrcNack = 0xDD,
  kMrcProbe = 0xDE,
  kNotice = 0xE0,  ///< Sluice's own, from those left to manufacturers. Its content is in its telemetry header
};

inline constexpr unsigned kMrcBits = 0xC0;
constexpr bool is_mrc(Opcode opcode) { return (static_cast<unsigned>(opcode) & 0xE0U) == kMrcBits; }
constexpr Opcode as_mrc(Opcode opcode) {
  return static_cast<Opcode>(static_cast<unsigned>(opcode) | kMrcBits);
}
constexpr Opcode as_rc(Opcode opcode) {
  return is_mrc(opcode) ? static_cast<Opcode>(static_cast<unsigned>(opcode) & ~kMrcBits) : opcode;
}

constexpr bool is_write(Opcode opcode) {
  return as_rc(opcode) >= Opcode::kWriteFirst && as_rc(opcode) <= Opcode::kWriteOnlyImmediate;
}
constexpr bool is_mrc_write(Opcode opcode) { return is_mrc(opcode) && is_write(opcode); }
constexpr bool is_send(Opcode opcode) { return opcode <= Opcode::kSendOnlyImmediate; }
constexpr bool is_read_response(Opcode opcode) {
  return opcode >= Opcode::kReadResponseFirst && opcode <= Opcode::kReadResponseOnly;
}
/// Tables, since data and ACKs come mixed, and the processor would guess each test of the opcode wrong.
template <class Test>
constexpr std::array<bool, 256> tabulate_opcodes(Test test) {
  std::array<bool, 256> table{};
  for (unsigned code = 0; code < table.size(); ++code) table[code] = test(static_cast<Opcode>(code));
  return table;
}

inline constexpr auto kControlOpcodes = tabulate_opcodes([](Opcode opcode) {
  return as_rc(opcode) == Opcode::kAcknowledge || opcode == Opcode::kCnp || opcode == Opcode::kMrcSack ||
         opcode == Opcode::kMrcNack || opcode == Opcode::kNotice;
});
/// It answers data, and carries none.
constexpr bool is_control(Opcode opcode) { return kControlOpcodes[static_cast<unsigned>(opcode)]; }

inline constexpr auto kKnownOpcodes = tabulate_opcodes([](Opcode opcode) {
  return opcode <= Opcode::kAcknowledge || is_write(opcode) || is_control(opcode) ||
         opcode == Opcode::kMrcProbe;
});
constexpr bool is_known(Opcode opcode) { return kKnownOpcodes[static_cast<unsigned>(opcode)]; }

inline constexpr auto kOpcodesWithReth = tabulate_opcodes([](Opcode opcode) {
  return opcode == Opcode::kWriteFirst || opcode == Opcode::kWriteOnly ||
         opcode == Opcode::kWriteOnlyImmediate || opcode == Opcode::kReadRequest || is_mrc_write(opcode);
});
constexpr bool has_reth(Opcode opcode) { return kOpcodesWithReth[static_cast<unsigned>(opcode)]; }

inline constexpr auto kOpcodesWithAeth = tabulate_opcodes([](Opcode opcode) {
  return as_rc(opcode) == Opcode::kAcknowledge ||
         (is_read_response(opcode) && opcode != Opcode::kReadResponseMiddle);
});
constexpr bool has_aeth(Opcode opcode) { return kOpcodesWithAeth[static_cast<unsigned>(opcode)]; }

inline constexpr auto kOpcodesWithImmediate = tabulate_opcodes([](Opcode opcode) {
  return as_rc(opcode) == Opcode::kWriteLastImmediate || as_rc(opcode) == Opcode::kWriteOnlyImmediate ||
         opcode == Opcode::kSendLastImmediate || opcode == Opcode::kSendOnlyImmediate;
});
constexpr bool has_immediate(Opcode opcode) { return kOpcodesWithImmediate[static_cast<unsigned>(opcode)]; }

inline constexpr auto kPlainDataOpcodes = tabulate_opcodes([](Opcode opcode) {
  return opcode == Opcode::kWriteMiddle || opcode == Opcode::kWriteOnly || opcode == Opcode::kSendMiddle;
});

/// Of a WRITE.
constexpr bool ends_write(Opcode opcode) { return as_rc(opcode) >= Opcode::kWriteLast; }
constexpr unsigned reth_offset(Opcode opcode) { return is_mrc(opcode) ? kMethSize : 0; }

constexpr Opcode write_opcode(bool first, bool last, bool immediate) {
  if (!last) return first ? Opcode::kWriteFirst : Opcode::kWriteMiddle;
  if (first) return immediate ? Opcode::kWriteOnlyImmediate : Opcode::kWriteOnly;
  return immediate ? Opcode::kWriteLastImmediate : Opcode::kWriteLast;
}

/// The six SENDs are in the order of the six WRITEs.
constexpr Opcode as_send(Opcode write) {
  return static_cast<Opcode>(static_cast<unsigned>(write) - static_cast<unsigned>(Opcode::kWriteFirst));
}

constexpr Opcode read_response_opcode(bool first, bool last) {
  if (!last) return first ? Opcode::kReadResponseFirst : Opcode::kReadResponseMiddle;
  return first ? Opcode::kReadResponseOnly : Opcode::kReadResponseLast;
}

inline constexpr auto kExtensionSizes = [] {
  std::array<std::uint8_t, 256> sizes{};
  for (std::size_t code = 0; code < sizes.size(); ++code) {
    const auto opcode = static_cast<Opcode>(code);
    sizes[code] = static_cast<std::uint8_t>((has_reth(opcode) ? reth_offset(opcode) + kRethSize : 0) +
                                            (has_immediate(opcode) ? kImmediateSize : 0));
    if (has_aeth(opcode)) sizes[code] = kAethSize;
    if (opcode == Opcode::kMrcSack) sizes[code] = kSackSize;
    if (opcode == Opcode::kMrcNack) sizes[code] = kNethSize;
    if (opcode == Opcode::kMrcProbe) sizes[code] = kPethSize;
    if (opcode == Opcode::kCnp) sizes[code] = kCnpReservedSize;
  }
  return sizes;
}();

/// The bytes between the BTH and the payload.
constexpr unsigned extension_size(Opcode opcode) { return kExtensionSizes[static_cast<std::size_t>(opcode)]; }

/// The AETH's first byte.
namespace syndrome {
inline constexpr std::uint8_t kAck = 0x1F;  ///< with no credit count
inline constexpr std::uint8_t kSequenceError = 0x60;
inline constexpr std::uint8_t kInvalidRequest = 0x61;
inline constexpr std::uint8_t kAccessError = 0x62;
/// Sluice's own, from the reserved NAK codes: the MSN field counts the packets missing from the PSN on.
inline constexpr std::uint8_t kLossReport = 0x7F;
/// Likewise, for IRN: the PSN is the first that is missing, and the MSN field has one that came early.
inline constexpr std::uint8_t kSelectiveNak = 0x7E;
constexpr bool is_ack(std::uint8_t code) { return code <= kAck; }
constexpr bool is_not_ready(std::uint8_t code) { return code >> 5U == 1; }

/// How long a "receiver not ready" asks for (table 45): 0.01, 0.02, 0.03, 0.04, 0.06, 0.08 ms and so on, and
/// 0 the longest.
constexpr Time not_ready_delay(std::uint8_t code) {
  const unsigned step = (code + 31U) % 32 + 1;
  return step == 1 ? 10us : (step % 2 == 0 ? 10us : 15us) * (1 << (step / 2));
}
}  // namespace syndrome

/// Packets are counted in 64 bits, which never wrap; the wire carries the low 24.
using Sequence = std::int64_t;

class Psn {
 public:
  constexpr Psn() = default;
  explicit constexpr Psn(Sequence sequence) : bits_(static_cast<std::uint32_t>(sequence) & kLow24Bits) {}
  [[nodiscard]] constexpr std::uint32_t bits() const { return bits_; }
  constexpr bool operator==(const Psn&) const = default;

  /// The sequence number with these low bits that lies within 2^23 of `reference`.
  [[nodiscard]] constexpr Sequence nearest_to(Sequence reference) const {
    const std::uint32_t ahead = (bits_ - static_cast<std::uint32_t>(reference)) & kLow24Bits;
    return reference + (ahead <= kLow24Bits / 2 ? Sequence{ahead} : Sequence{ahead} - kLow24Bits - 1);
  }

 private:
  std::uint32_t bits_ = 0;
};

/// The base transport header.
struct Bth {
  static constexpr std::uint8_t kMigrationRequest = 0x40;  ///< in `flags`; hardware sets it
  static constexpr std::uint32_t kBackwardCongestion = 1U << 30U;
  static constexpr std::uint32_t kAckRequest = 1U << 31U;
  static constexpr std::uint32_t kRetransmission = 1U << 29U;  ///< MRC's

  Opcode opcode;
  std::uint8_t flags;
  Be16 partition;
  Be32 qp_word;   ///< kBackwardCongestion, and the destination QP
  Be32 psn_word;  ///< kAckRequest, kRetransmission, and the PSN

  [[nodiscard]] unsigned pad() const { return flags >> 4U & 3U; }
  [[nodiscard]] std::uint32_t destination_qp() const { return qp_word & kLow24Bits; }
  [[nodiscard]] Psn psn() const { return Psn(psn_word); }
  [[nodiscard]] bool ack_request() const { return (psn_word & kAckRequest) != 0; }
  [[nodiscard]] bool is_retransmission() const { return (psn_word & kRetransmission) != 0; }

  /// It asks for no answer, and completes nothing.
  [[nodiscard]] bool is_plain_data() const {
    // With the request bit on top of the opcode, one test fails alike for ACKs and for data that wants one.
    return kPlainDataOpcodes[static_cast<unsigned>(opcode) | (*psn_word.data() & kAckRequest >> 24U)];
  }
};
static_assert(sizeof(Bth) == kBthSize);

/// The RDMA extended transport header: where a WRITE goes, or a READ comes from.
struct Reth {
  Be64 address;
  Be32 key;
  Be32 dma_length;
};
static_assert(sizeof(Reth) == kRethSize);

/// The ACK extended transport header.
struct Aeth {
  Be32 word;

  static Aeth of(std::uint8_t syndrome, std::uint32_t msn) {
    return {std::uint32_t{syndrome} << 24U | (msn & kLow24Bits)};
  }
  [[nodiscard]] std::uint8_t syndrome() const { return *word.data(); }
  [[nodiscard]] std::uint32_t msn() const { return word & kLow24Bits; }
};
static_assert(sizeof(Aeth) == kAethSize);

/// Unlike every other field, it is stored least significant byte first.
using Icrc = Le32;
static_assert(sizeof(Icrc) == kIcrcSize);

/// For RoCE frames.
inline const Bth& bth_of(const std::uint8_t* frame, Layout layout) {
  return header_at<Bth>(frame, layout.bth);
}

// The ICRC takes all that a switch may change as ones (annex A17.3.3).
inline void mask_for_icrc(Ipv4Header& ip) {
  ip.traffic_class = ip.time_to_live = 0xFF;
  ip.checksum = 0xFFFF;
}

inline void mask_for_icrc(Ipv6Header& ip) {
  ip.first_word |= 0x0FFFFFFFU;
  ip.hop_limit = 0xFF;
}

inline void mask_for_icrc(Bth& bth) { bth.qp_word |= ~kLow24Bits; }

/// What plain RoCE never changes from packet to packet. Whatever is absent stays as the route has it.
struct RoceExtras {
  std::optional<std::uint16_t> source_port{};
  std::optional<Ipv6Address> segments{};
  bool echoes_mark = false;
  bool is_retransmission = false;
  std::span<const std::uint8_t> telemetry{};  ///< to send back
  std::span<const std::uint8_t> extension{};  ///< of a SACK, NACK or probe
  std::optional<std::uint16_t> udp_length{};
  std::optional<Tag> tag{};
};

/// The transport headers of a packet to be built. Only the fields that its opcode carries mean anything.
struct RoceHeaders {
  Opcode opcode{};
  bool ack_request = false;
  std::uint8_t syndrome = 0;  ///< AETH
  Psn psn{};
  std::uint32_t msn = 0;         ///< AETH; or the whole METH
  std::uint32_t dma_length = 0;  ///< RETH
  std::uint64_t address = 0;     ///< RETH
  std::uint32_t key = 0;         ///< RETH
  std::uint32_t immediate = 0;
  Bytes payload_size = 0;  ///< without the pad
  const RoceExtras* extras = nullptr;
};

/// A view of a received packet, which reads each field when asked. Only those that its opcode carries may be
/// read.
class RocePacket {
 public:
  /// Nothing if the frame is not RoCEv2 or is shorter than its headers say. It does not check the ICRC.
  static std::optional<RocePacket> parse(FrameView frame, Layout layout) {
    if (layout.bth == 0) return std::nullopt;
    const std::uint8_t* const data = frame.data();
    const Bth& bth = bth_of(data, layout);
    const Bytes payload_offset = layout.bth + kBthSize + extension_size(bth.opcode);
    const Bytes end = ip_packet_end(data, layout);
    const Bytes payload_size = end - payload_offset - bth.pad() - kIcrcSize;
    if (payload_size < 0 || end > frame.size || payload_offset > std::ssize(frame.stored))
      return std::nullopt;
    return RocePacket(data + layout.bth, layout.telemetry != 0 ? layout.bth - layout.telemetry : 0,
                      payload_size, frame.is_whole(),
                      (traffic_class(data, layout) & kEcnMask) == kEcnCongested);
  }

  [[nodiscard]] Opcode opcode() const { return bth().opcode; }
  [[nodiscard]] std::uint32_t destination_qp() const { return bth().destination_qp(); }
  [[nodiscard]] bool ack_request() const { return bth().ack_request(); }
  [[nodiscard]] Psn psn() const { return bth().psn(); }
  [[nodiscard]] std::uint8_t syndrome() const { return header_at<Aeth>(extension()).syndrome(); }
  [[nodiscard]] std::uint32_t msn() const { return header_at<Aeth>(extension()).msn(); }
  [[nodiscard]] std::uint64_t address() const { return reth().address; }
  [[nodiscard]] std::uint32_t key() const { return reth().key; }
  [[nodiscard]] std::uint32_t dma_length() const { return reth().dma_length; }
  [[nodiscard]] std::uint32_t immediate() const {
    return header_at<Be32>(extension(), extension_size(opcode()) - kImmediateSize);
  }

  /// An empty WRITE, with which a requester asks whether its peer is there.
  [[nodiscard]] bool is_probe() const { return as_rc(opcode()) == Opcode::kWriteOnly && payload_size_ == 0; }
  [[nodiscard]] std::uint16_t source_port() const { return udp().source_port; }
  [[nodiscard]] std::uint16_t udp_length() const { return udp().length; }
  [[nodiscard]] bool echoes_mark() const { return (bth().qp_word & Bth::kBackwardCongestion) != 0; }
  [[nodiscard]] bool is_retransmission() const { return bth().is_retransmission(); }
  [[nodiscard]] const std::uint8_t* extension() const { return bth_ + kBthSize; }
  /// Empty if it has none.
  [[nodiscard]] std::span<const std::uint8_t> telemetry() const {
    const std::uint8_t* const start = bth_ - telemetry_before_;
    return {start, telemetry_before_ != 0 ? TelemetryShape::of(*start).size() : 0};
  }
  /// It carries a CE mark.
  [[nodiscard]] bool congested() const { return congested_; }
  [[nodiscard]] Bytes payload_size() const { return payload_size_; }
  /// Null in a header-only frame.
  [[nodiscard]] const std::uint8_t* payload() const {
    return whole_ ? extension() + extension_size(opcode()) : nullptr;
  }

 private:
  RocePacket(const std::uint8_t* bth, int telemetry_before, Bytes payload_size, bool whole, bool congested)
      : bth_(bth),
        payload_size_(static_cast<std::int32_t>(payload_size)),
        telemetry_before_(static_cast<std::uint8_t>(telemetry_before)),
        whole_(whole),
        congested_(congested) {}
  [[nodiscard]] const UdpHeader& udp() const { return header_at<UdpHeader>(bth_ - kUdpSize); }
  [[nodiscard]] const Bth& bth() const { return header_at<Bth>(bth_); }
  [[nodiscard]] const Reth& reth() const { return header_at<Reth>(extension(), reth_offset(opcode())); }

  const std::uint8_t* bth_;
  std::int32_t payload_size_;
  std::uint8_t telemetry_before_;
  bool whole_;
  bool congested_;
};

}  // namespace sluice
