// The figures of a group of flows or incasts, as papers give them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "core/units.hpp"

namespace sluice {

/// Each is absent if there are too few values to tell it.
struct Statistics {
  std::optional<double> mean{};
  std::optional<double> p50{};
  std::optional<double> p95{};
  std::optional<double> p99{};
  std::optional<double> p999{};
  std::optional<double> max{};
};

struct Statistic {
  const char* name;
  std::optional<double> Statistics::*member;
  std::int64_t per_thousand = 0;  ///< of a percentile
};

inline constexpr std::array kStatistics{
    Statistic{"mean", &Statistics::mean},      Statistic{"p50", &Statistics::p50, 500},
    Statistic{"p95", &Statistics::p95, 950},   Statistic{"p99", &Statistics::p99, 990},
    Statistic{"p999", &Statistics::p999, 999}, Statistic{"max", &Statistics::max}};

/// A percentile's nearest rank, from 1. Nothing if no value lies above it, since it would then be the maximum
/// under another name.
constexpr std::optional<std::int64_t> supported_rank(std::int64_t count, std::int64_t per_thousand) {
  const std::int64_t rank = (count * per_thousand + 999) / 1000;
  return rank < count ? std::optional(rank) : std::nullopt;
}

/// Of one flow or incast. If it has not ended, these are the least that they can come to.
struct Completion {
  Bytes size = 0;
  Time time{};
  double slowdown = 1;
  bool has_ended = false;
};

struct GroupFigures {
  std::int64_t count = 0;
  std::int64_t unfinished = 0;  ///< if there are any, the statistics are only lower bounds
  Statistics time_us{};
  Statistics slowdown{};

  /// These two have nothing where there are only bounds.
  [[nodiscard]] Statistics final_time_us() const { return unfinished == 0 ? time_us : Statistics{}; }
  [[nodiscard]] Statistics final_slowdown() const { return unfinished == 0 ? slowdown : Statistics{}; }
};

GroupFigures measure_group(std::span<const Completion> members);

}  // namespace sluice
