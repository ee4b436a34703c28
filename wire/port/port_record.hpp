#pragma once

#include "core/time_series.hpp"
#include "wire/port/pause_times.hpp"
#include "wire/port/port_counters.hpp"

namespace sluice {

/// A port at the end of a run.
struct PortRecord {
  Rate rate = kSlowestLink;
  bool is_up = true;
  bool has_credits = false;
  PortCounters counters{};
  PauseTimes pauses{};
  Spans pause_spans{};  ///< when any priority was paused

  template <class Archive>
  void serialize(Archive& archive) {
    archive(rate, is_up, has_credits, counters, pauses, pause_spans);
  }
};

}  // namespace sluice
