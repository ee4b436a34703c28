#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/time_series.hpp"

namespace sluice {

/// The bytes queued at one port: their exact peak, and their distribution as sampled every microsecond.
/// A change first books the samples that fell since the last one, so sampling needs no timer.
class QueueGauge {
 public:
  static constexpr Time kPeriod = 1us;
  static constexpr std::size_t kMostPeriods = 1024;

  void keep_history() { history_ = std::make_shared<PeakSeries>(kPeriod, kMostPeriods); }

  void add(Bytes size, Time now) {
    remove(-size, now);
    recent_peak_ = std::max(recent_peak_, depth_);
  }

  void remove(Bytes size, Time now) {
    if (now >= next_sample_) book_samples(now);
    depth_ -= size;
  }

  /// The count that the next change will add to.
  void prefetch_sample() const {
    if (depth_ > 0) __builtin_prefetch(samples_.data() + bucket_of(depth_), 1);
  }

  [[nodiscard]] Bytes depth() const { return depth_; }
  [[nodiscard]] Bytes peak() const { return std::max(peak_, recent_peak_); }

  /// After keep_history().
  [[nodiscard]] PeakSeries history(Time end) const {
    QueueGauge closed = *this;
    closed.history_ = std::make_shared<PeakSeries>(*history_);
    closed.book_samples(later(end, next_sample_));
    return *closed.history_;
  }

  /// The depth that was exceeded for at most 1 - `share` of the time up to `end`. It errs upwards, by at most
  /// 256 B or 1/32.
  [[nodiscard]] Bytes percentile(double share, Time end) const {
    QueueGauge closed = *this;
    closed.history_.reset();
    closed.add(0, end);
    // Empty samples are not booked, so count down from the top.
    auto allowed_above = static_cast<std::int64_t>((1 - share) * static_cast<double>(end / kPeriod));
    for (std::size_t bucket = closed.samples_.size(); bucket-- > 0;) {
      allowed_above -= closed.samples_[bucket];
      if (allowed_above < 0) return std::min(upper_edge(bucket), peak());
    }
    return 0;
  }

  /// How many samples up to `end` fell in each bucket. Those of an empty queue are in none.
  [[nodiscard]] std::vector<std::int64_t> samples(Time end) const {
    QueueGauge closed = *this;
    closed.history_.reset();
    closed.add(0, end);
    return std::move(closed.samples_);
  }

  static Bytes upper_edge(std::size_t bucket) {
    const std::size_t doublings = std::max<std::size_t>(bucket / kStepsPerDoubling, 1) - 1;
    return static_cast<Bytes>((bucket - doublings * kStepsPerDoubling + 1) << (doublings + kUnitBits));
  }

  template <class Archive>
  void serialize(Archive& archive) {
    archive(next_sample_, depth_, recent_peak_, peak_, history_, samples_);
  }

 private:
  static constexpr unsigned kUnitBits = 8;
  static constexpr std::size_t kStepsPerDoubling = 32;

  static std::size_t bucket_of(Bytes depth) {
    const std::uint64_t units = static_cast<std::uint64_t>(depth - 1) >> kUnitBits;
    const auto doublings = static_cast<std::size_t>(std::bit_width(units / (2 * kStepsPerDoubling)));
    return doublings * kStepsPerDoubling + (units >> doublings);
  }

  void book_samples(Time now) {
    const std::int64_t count = (now - next_sample_) / kPeriod + 1;
    if (history_) [[unlikely]] {
      add_history(count);
    }
    peak_ = std::max(peak_, std::exchange(recent_peak_, depth_));
    next_sample_ += count * kPeriod;
    if (depth_ == 0) return;
    const std::size_t bucket = bucket_of(depth_);
    if (bucket >= samples_.size()) [[unlikely]] {
      add_buckets(bucket + 1);
    }
    samples_[bucket] += count;
  }

  [[gnu::noinline]] void add_buckets(std::size_t count) { samples_.resize(count); }

  [[gnu::noinline]] void add_history(std::int64_t periods) {
    const Time last = next_sample_ - kPeriod;
    history_->note(last, last, recent_peak_);
    if (periods > 1) history_->note(next_sample_, last + (periods - 1) * kPeriod, depth_);
  }

  Time next_sample_ = kPeriod;
  Bytes depth_ = 0;
  Bytes recent_peak_ = 0;  // since the last sample
  Bytes peak_ = 0;
  std::shared_ptr<PeakSeries> history_;
  std::vector<std::int64_t> samples_;
};

}  // namespace sluice
