// How long a telemetry header is, which its first byte tells. telemetry.hpp has its contents.
#pragma once

#include <cstdint>
#include <span>

namespace sluice {

struct TelemetryShape {
  static constexpr unsigned kUsualHops = 5;
  static constexpr unsigned kMostHops = 16;  ///< it keeps a Layout's offsets in a byte
  static constexpr unsigned kTagAt = 2;
  static constexpr unsigned kTagSize = 20;
  static constexpr unsigned kRecordSize = 8;

  // In the first byte. Its upper five bits count the records beyond the usual.
  static constexpr unsigned kEcho = 1;  ///< it is on its way back, and switches leave it
  static constexpr unsigned kTagged = 2;
  static constexpr unsigned kNoRecords = 4;

  unsigned hops = 0;  ///< that it has room for: 0, or at least the usual
  bool is_tagged = false;

  static constexpr TelemetryShape of(unsigned flags) {
    return {(flags & kNoRecords) != 0 ? 0 : kUsualHops + (flags >> 3U), (flags & kTagged) != 0};
  }
  [[nodiscard]] constexpr std::uint8_t flags() const {
    return static_cast<std::uint8_t>((hops == 0 ? kNoRecords : (hops - kUsualHops) << 3U) |
                                     (is_tagged ? kTagged : 0));
  }

  [[nodiscard]] constexpr bool exists() const { return hops != 0 || is_tagged; }
  [[nodiscard]] constexpr unsigned records_at() const { return kTagAt + (is_tagged ? kTagSize : 0); }
  /// With the EtherType that ends it.
  [[nodiscard]] constexpr unsigned size() const { return records_at() + hops * kRecordSize + 2; }
};

/// Of the header that these bytes begin with; 0 if it is cut short or too long.
inline unsigned telemetry_size(std::span<const std::uint8_t> bytes) {
  if (bytes.empty()) return 0;
  const TelemetryShape shape = TelemetryShape::of(bytes[0]);
  return shape.hops <= TelemetryShape::kMostHops && shape.size() <= bytes.size() ? shape.size() : 0;
}

}  // namespace sluice
