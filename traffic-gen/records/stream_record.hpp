// What the two ends of a stream count.
#pragma once

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "traffic-gen/workload/messaging.hpp"
#include "wire/format/frame_view.hpp"

namespace sluice {

/// The latencies of frames, in bins that are under 1% wide. It is quick enough for every frame.
class FrameLatencies {
 public:
  struct Bin {
    Time from;
    Time until;
    std::int64_t count;
  };

  void add(Time latency) {
    add_to(index_of(latency), 1);
    least_ = earlier(least_, latency);
    most_ = later(most_, latency);
    picoseconds_ += static_cast<double>(latency.count());
  }

  void merge(const FrameLatencies& other) {
    for (const Bin& bin : other.bins()) add_to(index_of(bin.from), bin.count);
    least_ = earlier(least_, other.least_);
    most_ = later(most_, other.most_);
    picoseconds_ += other.picoseconds_;
  }

  [[nodiscard]] std::int64_t count() const { return count_; }

  // There must be some.
  [[nodiscard]] Time least() const { return least_; }
  [[nodiscard]] Time most() const { return most_; }
  [[nodiscard]] Time mean() const {
    return Time{
        static_cast<std::int64_t>(picoseconds_ / static_cast<double>(count_) + 0.5)};  // NOLINT(*-roundings)
  }
  /// The middle of the bin with the nearest rank.
  [[nodiscard]] Time percentile(std::int64_t per_thousand) const {
    std::int64_t left = (count_ * per_thousand + 999) / 1000;
    for (const Bin& bin : bins()) {
      left -= bin.count;
      if (left <= 0) return std::clamp((bin.from + bin.until) / 2, least_, most_);
    }
    return most_;
  }

  /// Those that are not empty, in order. Each `width` of its own bins make one; that divides 128.
  [[nodiscard]] std::vector<Bin> bins(std::size_t width = 1) const {
    std::vector<Bin> bins;
    for (std::size_t place = 0; place < counts_.size(); ++place) {
      if (counts_[place] == 0) continue;
      const std::size_t index = (first_ + place) / width * width;
      if (bins.empty() || bins.back().from != start_of(index))
        bins.push_back({start_of(index), start_of(index + width), 0});
      bins.back().count += counts_[place];
    }
    return bins;
  }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(counts_, first_, count_, picoseconds_, least_, most_);
  }

 private:
  static constexpr int kBitsOfBin = 7;  // 128 bins to a doubling

  static std::size_t index_of(Time latency) {
    const auto ticks = static_cast<std::uint64_t>(latency.count());
    const auto spare_bits = static_cast<std::size_t>(std::max(63 - std::countl_zero(ticks) - kBitsOfBin, 0));
    return (spare_bits << kBitsOfBin) + (ticks >> spare_bits);
  }
  static Time start_of(std::size_t index) {
    const std::size_t spare_bits = std::max<std::size_t>(index >> kBitsOfBin, 1) - 1;
    return Time{static_cast<std::int64_t>((index - (spare_bits << kBitsOfBin)) << spare_bits)};
  }

  void add_to(std::size_t index, std::int64_t count) {
    if (counts_.empty()) first_ = index;
    if (index < first_) counts_.insert(counts_.begin(), std::exchange(first_, index) - index, 0);
    if (index - first_ >= counts_.size()) counts_.resize(index - first_ + 1);
    counts_[index - first_] += count;
    count_ += count;
  }

  std::vector<std::int64_t> counts_;
  std::size_t first_ = 0;  // the index of counts_[0]
  std::int64_t count_ = 0;
  double picoseconds_ = 0;
  Time least_ = kNever;
  Time most_{};
};

/// Frames that passed one end, and when.
struct StreamCount {
  std::int64_t frames = 0;
  Bytes wire_bytes = 0;
  Time from = kNever;  ///< the first one's first bit
  Time until{};        ///< the last one's last bit

  /// `on_wire` is how long it took to pass.
  void add(Bytes size, Time start, Time on_wire) {
    ++frames;
    wire_bytes += sluice::wire_bytes(size);
    from = earlier(from, start);
    until = later(until, start + on_wire);
  }
  /// There must be some.
  [[nodiscard]] double bps() const { return 8 * static_cast<double>(wire_bytes) / to_seconds(until - from); }
};

/// Whose clock told when a stream's frames arrived.
enum class Timestamps : std::uint8_t { kFabric, kSoftware, kNic };

constexpr const char* timestamps_name(Timestamps timestamps) {
  if (timestamps == Timestamps::kFabric) return "fabric";
  return timestamps == Timestamps::kNic ? "nic" : "software";
}

struct StreamArrivals {
  StreamCount count;  ///< without duplicates
  Bytes first_wire_bytes = 0;
  std::int64_t next = 0;       ///< one more than the highest number that came
  std::int64_t reordered = 0;  ///< came after one with a higher number (RFC 4737)
  std::int64_t duplicates = 0;
  std::int64_t marked = 0;
  FrameLatencies latencies;
  Timestamps timestamps = Timestamps::kFabric;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(count, first_wire_bytes, next, reordered, duplicates, marked, latencies, timestamps);
  }
};

}  // namespace sluice
