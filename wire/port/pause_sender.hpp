#pragma once

#include <utility>

#include "wire/format/pfc.hpp"
#include "wire/port/port_counters.hpp"

namespace sluice {

/// What one end of a cable has to tell the other in its next PFC frame.
class PauseSender {
 public:
  [[nodiscard]] PriorityMask paused() const { return paused_; }

  void set_paused(PriorityMask paused) {
    resuming_ |= paused_ & ~paused;
    paused_ = paused;
  }

  [[nodiscard]] Pfc next(int quanta) const {
    Pfc pfc{.enabled = paused_ | resuming_};
    for_each_priority(paused_, [&](Priority each) { pfc.quanta[each] = static_cast<std::uint16_t>(quanta); });
    return pfc;
  }

  /// next() has left, and its pauses last so long.
  void count_sent(PortCounters& counters, Time now, Time duration) {
    resuming_ = 0;
    ++counters.pfc_frames_sent;
    if (paused_ != 0) ++counters.pauses_sent;
    for_each_priority(paused_, [&](Priority each) { ++counters.pauses_sent_by_priority[each]; });
    if (now > ends_at_) ++counters.pause_lapses;
    if (ends_at_ != kNever)
      counters.longest_refresh_gap = later(counters.longest_refresh_gap, now - sent_at_);
    sent_at_ = now;
    ends_at_ = paused_ != 0 ? now + duration : kNever;
  }

 private:
  PriorityMask paused_ = 0;
  PriorityMask resuming_ = 0;
  Time sent_at_{};
  Time ends_at_ = kNever;
};

}  // namespace sluice
