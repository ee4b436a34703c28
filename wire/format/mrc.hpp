// The headers that OCP MRC 1.0 adds to RoCE, and trimming. docs/mrc.md lists where Sluice had to choose.
#pragma once

#include <array>
#include <optional>

#include "wire/format/roce.hpp"

namespace sluice::mrc {

inline constexpr unsigned kTrimmedDscp = 49;
inline constexpr unsigned kTrimmedAtLastHopDscp = 50;
inline constexpr Sequence kWindowUnit = 128;  ///< of the MPR
inline constexpr Sequence kWindow = 32 * kWindowUnit;
inline constexpr Sequence kBitmapSize = 64;
inline constexpr Time kTimestampUnit = 128ns;

/// What a packet adds to Sack::received.
constexpr Bytes counted_size(Bytes udp_length) { return udp_length + 40; }

inline bool is_trimmed(const std::uint8_t* frame, Layout layout) {
  if (layout.bth == 0 || !is_mrc(bth_of(frame, layout).opcode)) return false;
  const unsigned dscp = traffic_class(frame, layout) >> 2U;
  return dscp == kTrimmedDscp || dscp == kTrimmedAtLastHopDscp;
}

/// The low 16 bits of the two QP numbers.
struct Ends {
  std::uint16_t requester = 0;
  std::uint16_t responder = 0;
};

/// The SETH and CC_STATE.
struct Sack {
  bool is_marked = false;  ///< M is "skip once"
  bool answers_probe = false;
  std::int16_t trigger = 0;  ///< the PSN that drew it, less `cumulative`; or the probe's id
  std::uint16_t source_port = 0;
  Ends ends{};
  Psn cumulative{};
  std::int16_t bitmap_offset = 0;  ///< bit i stands for `cumulative` + this + i
  std::uint64_t bitmap = 0;
  Time service_time{};
  std::uint16_t out_of_order = 0;
  Bytes received = 0;  ///< in all; on the wire it wraps

  [[nodiscard]] std::array<std::uint8_t, kSackSize> encode() const;
  static Sack decode(const std::uint8_t* bytes);
};

/// The NETH.
struct Nack {
  static constexpr std::uint8_t kTrimmed = 0x01;
  static constexpr std::uint8_t kTrimmedAtLastHop = 0x02;
  static constexpr std::uint8_t kOutsideWindow = 0x0B;
  static constexpr std::uint8_t kUnexpected = 0x19;

  std::uint8_t reason = 0;
  std::uint16_t source_port = 0;
  Ends ends{};
  Psn psn{};

  [[nodiscard]] std::array<std::uint8_t, kNethSize> encode() const;
  static Nack decode(const std::uint8_t* bytes);
};

/// The PETH.
std::array<std::uint8_t, kPethSize> encode_probe(std::uint16_t id, Ends ends);
std::uint16_t probe_id(const std::uint8_t* bytes);

/// Rewrites an MRC WRITE's headers as those of a trimmed one, and returns the size to cut it to. Nothing for
/// any other frame, and for one that is cut already.
std::optional<Bytes> trim(FrameView frame, Layout layout, bool at_last_hop);

/// What is left to read of a trimmed packet.
struct Trimmed {
  std::uint32_t destination_qp;
  Psn psn;
  std::uint16_t source_port;
  std::uint16_t udp_length;
  bool is_retransmission;
  bool at_last_hop;
  Tag tag{};

  static std::optional<Trimmed> parse(FrameView frame, Layout layout);
};

}  // namespace sluice::mrc
