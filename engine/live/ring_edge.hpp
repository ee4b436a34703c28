#pragma once

#include "engine/live/live_edge.hpp"

namespace sluice {

/// A cable to a node on another lcore. Its frames come with their times, and none is dropped.
class RingEdge : public LiveEdge {
 public:
  RingEdge(const Fabric& fabric, WindowLoop& loop, WindowLoop::Exit exit, std::shared_ptr<LivePort> port)
      : LiveEdge(fabric, loop, exit, std::move(port)) {}

  /// Says how many frames came.
  std::size_t receive(Time now, LcoreTiming& timing);
  void before_window(Window window, LcoreTiming& timing);
  void after_window(Window window);
  void send(Time now);

 private:
  void hand_to_host(std::span<const TimedFrame> frames, Time now, LcoreTiming& timing);

  std::size_t inspected_ = 0;  // frames at the front of the exit that after_window() has seen
  std::int64_t pfc_frames_seen_ = 0;
};

}  // namespace sluice
