#pragma once

#include "engine/live/cable_pauses.hpp"
#include "engine/live/live_edge.hpp"

namespace sluice {

/// A real cable. Its frames get their times here, and it may be faster than the link that it stands for.
///
/// `now` is the node's time, and `wall` the clock's, which may be further on.
class DeviceEdge : public LiveEdge {
 public:
  /// Frames behind the slack: more than the device's ring and a relay hold.
  static std::size_t reserve_for(std::size_t ring_frames) {
    return std::max<std::size_t>(ring_frames, std::size_t{2} * kSlackFrames) + kSlackFrames;
  }

  DeviceEdge(Fabric& fabric, WindowLoop& loop, WindowLoop::Exit exit, std::shared_ptr<LivePort> port);

  void read_clock_by(std::function<Time()> clock) { clock_ = std::move(clock); }

  /// Then a refresh may be waiting in the device, and must be read before the node's time moves on.
  [[nodiscard]] bool may_be_paused(Time now) const { return egress_.has_closed_priority(now); }

  /// At the start of each turn: pauses or resumes the neighbour.
  void control_flow(Time wall) {
    if (!pauses_.is_idle() || egress_.pausing_peer() != 0 || is_crowded_) [[unlikely]] {
      review_pauses(wall);
    }
  }

  /// Says how many frames came.
  std::size_t receive(Time now, Time wall);
  void before_window(Window window);
  void after_window(Window window);
  void send(Time now);

 private:
  [[nodiscard]] bool has_use_for_reserve() const;
  void hold_back_neighbour(Time wall);
  void review_pauses(Time wall);
  void send_pause(Time wall);
  std::span<TimedFrame> pass_pauses(std::span<TimedFrame> frames, Time now, Time wall);
  void review_backlog();

  Fabric& fabric_;
  const CableState& cable_;
  LinkEnd far_end_;
  CablePauses pauses_;
  PriorityMask lossless_ = 0;  // by PFC; at a switch
  bool uses_credits_ = false;
  bool is_crowded_ = false;          // so that the neighbour may have to be paused
  bool has_filled_reserve_ = false;  // since the slack last had room
  std::size_t burst_ = kBurst;
  std::function<Time()> clock_;
  Time pipeline_delay_{};
  Time lead_;  // by which a frame's time at the exit may lie ahead when it is sent
};

}  // namespace sluice
