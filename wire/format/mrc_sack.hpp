// The selective acknowledgement of OCP MRC 1.0.
#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "wire/format/roce.hpp"

namespace sluice::mrc {

inline constexpr Time kTimestampUnit = 128ns;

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

struct EndsField {
  Be16 requester;
  Be16 responder;
};

/// The SACK extended transport header, and CC_STATE.
struct Seth {
  static constexpr std::uint8_t kSkipOnce = 0x20;
  static constexpr std::uint8_t kMarkMask = 0x60;
  static constexpr std::uint8_t kProbeAnswer = 0x02;
  static constexpr Bytes kReceivedUnit = 256;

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

inline std::array<std::uint8_t, kSackSize> Sack::encode() const {
  Seth seth{};
  seth.flags =
      static_cast<std::uint8_t>((is_marked ? Seth::kSkipOnce : 0) | (answers_probe ? Seth::kProbeAnswer : 0));
  seth.trigger = static_cast<std::uint16_t>(trigger);
  seth.source_port = source_port;
  seth.ends = {ends.requester, ends.responder};
  seth.cumulative = cumulative.bits();
  seth.bitmap_offset = static_cast<std::uint16_t>(bitmap_offset);
  seth.bitmap = bitmap;
  seth.service_time =
      static_cast<std::uint16_t>(std::min<std::int64_t>(service_time / kTimestampUnit, 0xFFFF));
  seth.out_of_order = out_of_order & 0x7FFFU;
  seth.received =
      static_cast<std::uint32_t>((received + Seth::kReceivedUnit - 1) / Seth::kReceivedUnit) & kLow24Bits;
  return std::bit_cast<std::array<std::uint8_t, kSackSize>>(seth);
}

inline Sack Sack::decode(const std::uint8_t* bytes) {
  const auto& seth = header_at<Seth>(bytes);
  return {.is_marked = (seth.flags & Seth::kMarkMask) != 0,
          .answers_probe = (seth.flags & Seth::kProbeAnswer) != 0,
          .trigger = static_cast<std::int16_t>(seth.trigger),
          .source_port = seth.source_port,
          .ends = {seth.ends.requester, seth.ends.responder},
          .cumulative = Psn(seth.cumulative),
          .bitmap_offset = static_cast<std::int16_t>(seth.bitmap_offset),
          .bitmap = seth.bitmap,
          .service_time = seth.service_time.value() * kTimestampUnit,
          .out_of_order = low16(seth.out_of_order & 0x7FFFU),
          .received = (seth.received & kLow24Bits) * Seth::kReceivedUnit};
}

}  // namespace sluice::mrc
