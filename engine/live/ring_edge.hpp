#pragma once

#include "engine/live/live_edge.hpp"

namespace sluice {

/// Once a frame is late on a full link, so are all behind it, for good. The switch then asks the host to rest
/// for as long as the backlog takes.
struct alignas(128) RestRequest {
  std::atomic<Time> length{};  ///< 0 once the host has seen it
  std::atomic<Time> ends_at{};
};

/// A cable to a node on another lcore. Its frames come with their times, and none is dropped.
class RingEdge : public LiveEdge {
 public:
  /// Both ends of the cable get the same `rest`.
  RingEdge(const Fabric& fabric, WindowLoop& loop, WindowLoop::Exit exit, std::shared_ptr<LivePort> port,
           std::shared_ptr<RestRequest> rest)
      : LiveEdge(fabric, loop, exit, std::move(port)), rest_(std::move(rest)) {}

  /// Says how many frames came.
  std::size_t receive(Time now, LcoreTiming& timing);
  void before_window(Window window, LcoreTiming& timing);
  void after_window(Window window);
  void send(Time now);
  /// While frames would come on time but for a backlog.
  void ask_for_rest();

 private:
  void hand_to_host(std::span<const TimedFrame> frames, Time now, LcoreTiming& timing);

  std::shared_ptr<RestRequest> rest_;
  std::int64_t late_in_a_row_ = 0;
  Time last_due_at_{};  // of the last late frame
  Time last_lateness_{};
  std::size_t inspected_ = 0;  // frames at the front of the exit that after_window() has seen
  std::int64_t pfc_frames_seen_ = 0;
};

}  // namespace sluice
