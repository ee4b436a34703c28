// The headers that OCP MRC 1.0 adds to RoCE, and trimming. docs/mrc.md lists where Sluice had to choose.
#pragma once

#include <array>
#include <optional>

#include "wire/format/mrc_sack.hpp"

namespace sluice::mrc {

inline constexpr unsigned kTrimmedDscp = 49;
inline constexpr unsigned kTrimmedAtLastHopDscp = 50;
inline constexpr Sequence kWindowUnit = 128;  ///< of the MPR
inline constexpr Sequence kWindow = 32 * kWindowUnit;
inline constexpr Sequence kBitmapSize = 64;

/// What a packet adds to Sack::received.
constexpr Bytes counted_size(Bytes udp_length) { return udp_length + 40; }

constexpr bool is_trimmed_dscp(unsigned dscp) {
  return dscp == kTrimmedDscp || dscp == kTrimmedAtLastHopDscp;
}

inline bool is_trimmed(const std::uint8_t* frame, Layout layout) {
  return layout.bth != 0 && is_trimmed_dscp(traffic_class(frame, layout) >> 2U) &&
         is_mrc(bth_of(frame, layout).opcode);
}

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
