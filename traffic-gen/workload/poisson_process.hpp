// What the patterns share whose flows come at random times.
#pragma once

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/portable_math.hpp"
#include "core/setting_kinds.hpp"
#include "traffic-gen/workload/arrivals.hpp"

namespace sluice {

struct PoissonProcess {
  static constexpr kind::Duration kSpan{1us, kind::kLongestTime};

  double per_second;
  Time duration;

  /// `visit` gets each time in turn, and may take draws of its own.
  template <class Visit>
  void for_each_arrival(RandomStream& draws, Visit visit) const {
    const auto gap = [&] { return scaled(1s, draw_exponential(draws) / per_second); };
    for (Time at = gap(); at < duration; at += gap()) visit(at);
  }
};

// Both throw SettingError for the key `duration`.

inline void require_room_for_flows(double expected) {
  if (expected <= Arrivals::kMostFlows) return;
  throw SettingError("duration",
                     fmt::format("that makes about {:.0f} flows, and a job can have {}; make it shorter",
                                 expected, Arrivals::kMostFlows));
}

inline void require_arrivals(std::size_t count, double expected, std::string_view what) {
  if (count > 0) return;
  throw SettingError("duration",
                     fmt::format("no {} came in that time, where {:.2g} were to be expected; make it longer",
                                 what, expected));
}

}  // namespace sluice
