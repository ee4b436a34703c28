// In-band telemetry, for HPCC. It stands between the Ethernet and IP headers, where the ICRC does not reach,
// so a switch can write to it. docs/algorithms.md has the layout.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "cc/controller.hpp"
#include "wire/format/layout.hpp"

namespace sluice::telemetry {

inline constexpr std::size_t kMostHops = 5;

/// It follows kEtherTypeTelemetry.
struct Header {
  static constexpr std::uint8_t kEcho = 1;  ///< it is on its way back, and switches leave it

  std::uint8_t flags;
  std::uint8_t count;
  std::array<Be64, kMostHops> records;
  Be16 next_type;
};
static_assert(sizeof(Header) == kTelemetrySize);

inline constexpr Bytes kQueueUnit = 256;
inline constexpr unsigned kQueueBits = 14;
inline constexpr unsigned kMantissaBits = 7;

/// A port's rate as a record holds it: megabits a second, as a number below 128 and a power of ten.
class CodedRate {
 public:
  explicit CodedRate(Rate rate) {
    std::int64_t unit = 1'000'000;
    std::uint32_t exponent = 0;
    for (; (rate.in_bps() + unit / 2) / unit >= 1 << kMantissaBits; unit *= 10) ++exponent;
    code_ = exponent << kMantissaBits | static_cast<std::uint32_t>((rate.in_bps() + unit / 2) / unit);
  }

  [[nodiscard]] std::uint64_t code() const { return code_; }
  static double decode(std::uint64_t code) {
    constexpr std::array kUnits{1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13};
    return static_cast<double>(std::max<std::uint64_t>(code % (1U << kMantissaBits), 1)) *
           kUnits[code >> kMantissaBits];
  }

 private:
  std::uint32_t code_;
};

/// Adds a port's record, if there is room. `busy` is how long it has spent sending.
inline void add_hop(Header& header, Rate rate, Time now, Time busy, Bytes queued) {
  if ((header.flags & Header::kEcho) != 0 || header.count >= kMostHops) return;
  const auto wrapped = [rate](Time time, Bytes unit, unsigned bits) {
    return static_cast<std::uint64_t>(time / rate.time_for_frame(unit)) % (std::uint64_t{1} << bits);
  };
  std::uint64_t record = CodedRate(rate).code();
  record = record << Hop::kClockBits | wrapped(now, Hop::kClockUnit, Hop::kClockBits);
  record = record << Hop::kSentBits | wrapped(busy, Hop::kSentUnit, Hop::kSentBits);
  record = record << kQueueBits |
           static_cast<std::uint64_t>(std::min<Bytes>(queued / kQueueUnit, (1 << kQueueBits) - 1));
  header.records[header.count++] = record;
}

/// Those of a block that may be empty.
inline std::span<const Hop> read_hops(std::span<const std::uint8_t> block,
                                      std::array<Hop, kMostHops>& space) {
  if (block.empty()) return {};
  const auto& header = header_at<Header>(block.data());
  const std::size_t count = std::min<std::size_t>(header.count, kMostHops);
  for (std::size_t index = 0; index < count; ++index) {
    std::uint64_t record = header.records[index];
    const auto take = [&record](unsigned bits) {
      return static_cast<std::uint32_t>(std::exchange(record, record >> bits) % (1U << bits));
    };
    space[index].queued = take(kQueueBits) * kQueueUnit;
    space[index].sent = take(Hop::kSentBits);
    space[index].clock = take(Hop::kClockBits);
    space[index].rate_bps = CodedRate::decode(record);
  }
  return std::span(space).first(count);
}

}  // namespace sluice::telemetry
