#pragma once

#include "engine/live/live_port.hpp"
#include "wire/egress_port.hpp"

namespace sluice {

/// The pauses that one end of a real cable sends, and whether its neighbour obeys them.
///
/// They go by the wall clock and do not wait for the modelled link, since the neighbour counts their quanta
/// at the cable's rate. A virtual cable has none, so there a neighbour that seems faster than its link gets
/// refreshes as often as at 100 Gb/s.
class CablePauses {
 public:
  CablePauses(EgressPort& port, const CableState& cable, const Classifier& classifier)
      : port_(port), cable_(cable), classifier_(classifier) {}

  [[nodiscard]] PriorityMask paused() const { return sender_.paused(); }
  [[nodiscard]] bool is_idle() const { return due_at_ == kNever; }

  void set_paused(PriorityMask paused, Time now);
  /// The neighbour has sent more than its link carries.
  void hurry(Time now);

  /// What to send now, if anything. Call count_sent() once the device has taken it.
  [[nodiscard]] std::optional<Pfc> due(int quanta, Time now) const;
  void count_sent(int quanta, Time now);

  /// The pauses have had time to take effect, and have not run out since.
  [[nodiscard]] bool are_in_force(Time now) const {
    return paused() != 0 && heard_at_ <= now && now <= in_force_until_;
  }
  [[nodiscard]] bool are_ignored() const { return port_.counters().frames_after_pause > 0; }

  /// After each poll of the device while anything is paused, even one that brought nothing.
  void hear(std::span<const TimedFrame> frames, Time now);

 private:
  [[nodiscard]] Rate fastest_rate() const;
  [[nodiscard]] std::int64_t count_paused(std::span<const TimedFrame> frames) const;
  void wait_for_effect(Time from);

  EgressPort& port_;
  const CableState& cable_;
  Classifier classifier_;
  PauseSender sender_;
  Time due_at_ = kNever;
  bool is_hurried_ = false;  // until all pauses have ended

  // Of the stretch for which the pauses have been in force without a lapse.
  Time heard_at_ = kNever;  // by the neighbour, at the latest; kNever until the frame has left
  Time in_force_until_{};
  std::size_t under_way_ = 0;  // frames that it may have sent before that
  std::optional<std::uint64_t> empty_polls_before_;
  bool has_device_emptied_ = false;
  std::int64_t late_frames_ = 0;
  int late_bursts_ = 0;
  Time next_burst_at_{};
};

}  // namespace sluice
