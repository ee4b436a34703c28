#pragma once

#include <vector>

#include "traffic-gen/nic/nic.hpp"

namespace sluice {

/// One host's samples of its flows, at multiples of a period. When it is full, or has run for too many
/// periods, it drops every other instant and doubles the period.
class FlowLog {
 public:
  FlowLog(Time period, std::size_t most_samples,
          std::int64_t most_periods = std::numeric_limits<std::int64_t>::max())
      : period_(period), most_samples_(most_samples), most_periods_(most_periods) {}

  [[nodiscard]] Time period() const { return period_; }
  std::vector<FlowSample> take_samples() { return std::move(samples_); }
  /// The first instant at or after `now` that has not been taken; kNever if it takes none.
  [[nodiscard]] Time next_after(Time now) const {
    return period_ == kNever ? kNever
                             : (later(now, last_taken_ + Time{1}) + period_ - Time{1}) / period_ * period_;
  }

  /// Returns when to take the next, or kNever if no flow has work.
  Time take(const Nic& nic, Time now) {
    const std::size_t before = samples_.size();
    last_taken_ = now / period_ * period_;  // on the live clock it can be late
    nic.sample(last_taken_, samples_);
    const bool any_work = samples_.size() > before;
    if ((samples_.size() > most_samples_ || now / period_ > most_periods_) && period_ < kind::kLongestTime) {
      period_ *= 2;
      std::erase_if(samples_, [this](const FlowSample& sample) { return sample.at % period_ != Time{}; });
    }
    return any_work ? next_after(now) : kNever;
  }

 private:
  Time period_;
  std::size_t most_samples_;
  std::int64_t most_periods_;
  Time last_taken_{-1};
  std::vector<FlowSample> samples_;
};

}  // namespace sluice
