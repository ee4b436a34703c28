#pragma once

#include <algorithm>

#include "wire/port/scheduler_settings.hpp"

namespace sluice {

/// Keeps each priority of a port between its least and its most rate. Each limit is a token bucket, kept as
/// the time at which it is empty.
class Shaper {
 public:
  /// A priority can make up for `round` bytes that the port sent while it waited for its turn.
  Shaper(const SchedulerSettings& settings, Rate port, Bytes round)
      : floors_(buckets_for(settings.min_rates)), ceilings_(buckets_for(settings.max_rates)), round_(round) {
    set_port_rate(port);
  }

  void set_port_rate(Rate port) {
    depth_ = port.time_for(round_);
    for (std::vector<Bucket>* buckets : {&floors_, &ceilings_}) {
      for (Bucket& bucket : *buckets) bucket.rate = bucket.setting.at(port);
    }
  }

  void charge(Priority priority, Bytes cost, Time now) {
    for (Bucket& floor : floors_) {
      // What it had beyond its guarantee is soon forgotten.
      if (floor.setting.priority == priority)
        floor.empty_at = std::clamp(floor.empty_at, now - depth_, now + depth_) + floor.rate.time_for(cost);
    }
    for (Bucket& ceiling : ceilings_) {
      if (ceiling.setting.priority == priority)
        ceiling.empty_at = later(ceiling.empty_at, now - depth_) + ceiling.rate.time_for(cost);
    }
  }

  [[nodiscard]] Time allowed_at(Priority priority) const {
    const auto ceiling =
        std::ranges::find(ceilings_, priority, [](const Bucket& each) { return each.setting.priority; });
    return ceiling != ceilings_.end() ? ceiling->empty_at : Time{};
  }

  /// Of those that are ready, the one that is furthest behind its guarantee.
  [[nodiscard]] std::optional<Priority> most_owed(PriorityMask ready, Time now) const {
    std::optional<Priority> owed;
    for (const Bucket& floor : floors_) {
      if (!contains(ready, floor.setting.priority) || floor.empty_at > now) continue;
      owed = floor.setting.priority;
      now = floor.empty_at;
    }
    return owed;
  }

 private:
  struct Bucket {
    ClassRate setting;
    Rate rate = kSlowestLink;
    Time empty_at{};
  };

  static std::vector<Bucket> buckets_for(const std::vector<ClassRate>& rates) {
    std::vector<Bucket> buckets;
    buckets.reserve(rates.size());
    for (const ClassRate& rate : rates) buckets.push_back({rate});
    return buckets;
  }

  std::vector<Bucket> floors_;
  std::vector<Bucket> ceilings_;
  Bytes round_;
  Time depth_{};
};

}  // namespace sluice
