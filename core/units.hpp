// The units of the model. All are integers, so that a run gives the same result on every machine.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <limits>

namespace sluice {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace): 4us is part of the vocabulary

/// A duration, or an instant counted from the start of the run.
using Time = std::chrono::duration<std::int64_t, std::pico>;

/// Later than any event (53 days), with room left to add a delay to it.
inline constexpr Time kNever{std::numeric_limits<std::int64_t>::max() / 2};

/// For the packet path. std::min and std::max return references, and for a class type such as Time, GCC then
/// goes through memory.
constexpr Time earlier(Time one, Time other) {
  return Time{one.count() < other.count() ? one.count() : other.count()};
}
constexpr Time later(Time one, Time other) {
  return Time{one.count() < other.count() ? other.count() : one.count()};
}

constexpr double to_us(Time time) { return static_cast<double>(time.count()) / 1e6; }
constexpr double to_seconds(Time time) { return static_cast<double>(time.count()) / 1e12; }

using Bytes = std::int64_t;

inline constexpr Bytes kKB = 1000;
inline constexpr Bytes kMB = 1000 * kKB;
inline constexpr Bytes kKiB = 1024;
inline constexpr Bytes kMiB = 1024 * kKiB;
inline constexpr Bytes kGiB = 1024 * kMiB;
inline constexpr Bytes kTiB = 1024 * kGiB;

/// A bit rate above zero.
class Rate {
 public:
  static constexpr Rate bps(std::int64_t value) { return Rate(value); }
  static constexpr Rate mbps(std::int64_t value) { return Rate(value * 1'000'000); }
  static constexpr Rate gbps(std::int64_t value) { return Rate(value * 1'000'000'000); }

  [[nodiscard]] constexpr std::int64_t in_bps() const { return bps_; }
  [[nodiscard]] constexpr double as_double() const { return static_cast<double>(bps_); }

  /// Rounds up, so that nothing paced by it exceeds the rate. Saturates at kNever.
  [[nodiscard]] constexpr Time time_for(Bytes bytes) const {
    const Wide time = (Wide{bytes} * scaled_ps_per_byte_ + kScale - 1) >> kScaleBits;
    return time < kNever.count() ? Time{static_cast<std::int64_t>(time)} : kNever;
  }

  /// time_for() without the wide arithmetic, for at most 100,000 bytes.
  [[nodiscard]] constexpr Time time_for_frame(Bytes bytes) const {
    return Time{(bytes * scaled_ps_per_byte_ + kScale - 1) >> kScaleBits};
  }

  /// Rounds up.
  [[nodiscard]] constexpr Bytes bytes_in(Time time) const {
    return static_cast<Bytes>((Wide{time.count()} * bps_ + kBitPicoseconds - 1) / kBitPicoseconds);
  }

  constexpr bool operator==(const Rate& other) const { return bps_ == other.bps_; }
  constexpr std::strong_ordering operator<=>(const Rate& other) const { return bps_ <=> other.bps_; }

  /// It keeps time_for_frame() inside 64 bits.
  static constexpr std::int64_t kSlowestBps = 100'000;

 private:
  __extension__ using Wide = __int128;
  static constexpr int kScaleBits = 20;
  static constexpr std::int64_t kScale = std::int64_t{1} << kScaleBits;
  static constexpr std::int64_t kBitPicoseconds = 8'000'000'000'000;  // bits in a byte x ps in a second

  explicit constexpr Rate(std::int64_t bps)
      : bps_(bps), scaled_ps_per_byte_((kBitPicoseconds * kScale - 1) / bps + 1) {}

  std::int64_t bps_;
  std::int64_t scaled_ps_per_byte_;  // fixed point: it spares a division per frame
};

inline constexpr Rate kSlowestLink = Rate::mbps(1);
inline constexpr Rate kFastestLink = Rate::gbps(12'800);

}  // namespace sluice
