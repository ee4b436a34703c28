#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "core/units.hpp"

namespace sluice {

/// The bytes queued at one port: their exact peak, and their distribution as sampled every microsecond.
/// A change first books the samples that fell since the last one, so sampling needs no timer.
class QueueGauge {
 public:
  void add(Bytes change, Time now) {
    if (now >= next_sample_) book_samples(now);
    depth_ += change;
    peak_ = std::max(peak_, depth_);
  }

  [[nodiscard]] Bytes depth() const { return depth_; }
  [[nodiscard]] Bytes peak() const { return peak_; }

  /// The depth that was exceeded for at most 1 - `share` of the time up to `end`. It errs upwards, by at most
  /// 256 B or 1/32.
  [[nodiscard]] Bytes percentile(double share, Time end) const {
    QueueGauge closed = *this;
    closed.add(0, end);
    // Empty samples are not booked, so count down from the top.
    auto allowed_above = static_cast<std::int64_t>((1 - share) * static_cast<double>(end / kPeriod));
    for (std::size_t bucket = closed.samples_.size(); bucket-- > 0;) {
      allowed_above -= closed.samples_[bucket];
      if (allowed_above < 0) return std::min(upper_edge(bucket), peak_);
    }
    return 0;
  }

 private:
  static constexpr Time kPeriod = 1us;
  static constexpr unsigned kUnitBits = 8;
  static constexpr std::size_t kStepsPerDoubling = 32;

  static std::size_t bucket_of(Bytes depth) {
    const std::uint64_t units = static_cast<std::uint64_t>(depth - 1) >> kUnitBits;
    const auto doublings = static_cast<std::size_t>(std::bit_width(units / (2 * kStepsPerDoubling)));
    return doublings * kStepsPerDoubling + (units >> doublings);
  }

  static Bytes upper_edge(std::size_t bucket) {
    const std::size_t doublings = std::max<std::size_t>(bucket / kStepsPerDoubling, 1) - 1;
    return static_cast<Bytes>((bucket - doublings * kStepsPerDoubling + 1) << (doublings + kUnitBits));
  }

  void book_samples(Time now) {
    const std::int64_t count = (now - next_sample_) / kPeriod + 1;
    next_sample_ += count * kPeriod;
    if (depth_ == 0) return;
    const std::size_t bucket = bucket_of(depth_);
    if (bucket >= samples_.size()) samples_.resize(bucket + 1);
    samples_[bucket] += count;
  }

  Time next_sample_ = kPeriod;
  Bytes depth_ = 0;
  Bytes peak_ = 0;
  std::vector<std::int64_t> samples_;
};

}  // namespace sluice
