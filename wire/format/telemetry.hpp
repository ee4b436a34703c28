// In-band telemetry, as for HPCC, and a controller's tag. It stands between the Ethernet and IP headers,
// where the ICRC does not reach, so a switch can write to it. docs/algorithms.md has the layout.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "cc/controller.hpp"
#include "wire/format/layout.hpp"

namespace sluice::telemetry {

/// It follows kEtherTypeTelemetry. Then come the tag, the records and the next EtherType, as far as its
/// TelemetryShape has them.
struct Header {
  std::uint8_t flags;
  std::uint8_t count;  ///< of the records that are filled
};

struct SendersTag {
  Be32 owner;  ///< a hash of the controller's name in the highest byte, and the sender's queue pair
  Tag content;
};
static_assert(sizeof(Header) == TelemetryShape::kTagAt && sizeof(SendersTag) == TelemetryShape::kTagSize);

inline std::uint8_t hash_of_controller(std::string_view name) {
  return static_cast<std::uint8_t>(RandomStream(0).fork(name).next());
}

/// Of a header that may be empty.
inline std::optional<Tag> read_tag(std::span<const std::uint8_t> header) {
  if (header.empty() || !TelemetryShape::of(header[0]).is_tagged) return std::nullopt;
  return header_at<SendersTag>(header.data(), TelemetryShape::kTagAt).content;
}

/// Null unless the frame has one.
inline SendersTag* tag_in(std::uint8_t* frame, Layout layout) {
  if (layout.telemetry == 0 || !TelemetryShape::of(frame[layout.telemetry]).is_tagged) return nullptr;
  return &header_at<SendersTag>(frame, layout.telemetry + TelemetryShape::kTagAt);
}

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

/// Adds a port's record. `busy` is how long it has spent sending. On a detour that is too long it replaces
/// the last, so that the last hop, where incasts queue, is always there.
inline void add_hop(std::uint8_t* bytes, Rate rate, Time now, Time busy, Bytes queued) {
  auto& header = header_at<Header>(bytes);
  const TelemetryShape shape = TelemetryShape::of(header.flags);
  if ((header.flags & TelemetryShape::kEcho) != 0 || shape.hops == 0) return;
  const auto wrapped = [rate](Time time, Bytes unit, unsigned bits) {
    return static_cast<std::uint64_t>(time / rate.time_for_frame(unit)) % (std::uint64_t{1} << bits);
  };
  std::uint64_t record = CodedRate(rate).code();
  record = record << Hop::kClockBits | wrapped(now, Hop::kClockUnit, Hop::kClockBits);
  record = record << Hop::kSentBits | wrapped(busy, Hop::kSentUnit, Hop::kSentBits);
  record = record << kQueueBits |
           static_cast<std::uint64_t>(std::min<Bytes>(queued / kQueueUnit, (1 << kQueueBits) - 1));
  header.count = static_cast<std::uint8_t>(std::min(header.count + 1U, shape.hops));
  header_at<Be64>(bytes, shape.records_at() + (header.count - 1U) * sizeof(Be64)) = record;
}

using Hops = std::array<Hop, TelemetryShape::kMostHops>;

/// Those of a block that may be empty.
inline std::span<const Hop> read_hops(std::span<const std::uint8_t> block, Hops& space) {
  if (block.empty()) return {};
  const auto& header = header_at<Header>(block.data());
  const TelemetryShape shape = TelemetryShape::of(header.flags);
  const std::size_t count = std::min<std::size_t>(header.count, shape.hops);
  for (std::size_t index = 0; index < count; ++index) {
    std::uint64_t record = header_at<Be64>(block.data(), shape.records_at() + index * sizeof(Be64));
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
