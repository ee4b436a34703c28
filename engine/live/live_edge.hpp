#pragma once

#include <memory>

#include "engine/live/elastic_buffer.hpp"
#include "engine/live/live_port.hpp"
#include "engine/packet/window_loop.hpp"
#include "model/live_timing.hpp"

namespace sluice {

/// Joins one of a WindowLoop's exits to a live port. Nothing is dropped here: a full elastic buffer leaves
/// frames in the port, and a full port blocks the node's egress.
///
/// A turn of the poll loop calls receive(), then before_window() and after_window() around each window, then
/// send().
class LiveEdge {
 public:
  static constexpr unsigned kSlackFrames = 2048;

  /// Frames from another lcore come with their times. Those from a device get theirs here.
  enum class Source { kLcore, kDevice };

  LiveEdge(const Fabric& fabric, WindowLoop& loop, WindowLoop::Exit exit, std::shared_ptr<LivePort> port,
           Source source);

  /// In a longer window, frames would be handed over that a pause sent within it should have held.
  [[nodiscard]] Time longest_window() const { return longest_window_; }

  [[nodiscard]] const LivePort& port() const { return *port_; }

  [[nodiscard]] bool has_arrivals() const { return elastic_buffer_.size() > 0; }
  [[nodiscard]] std::size_t unsent() const { return exit_.frames->size(); }

  /// Says how many frames came.
  std::size_t receive(Time now, LcoreTiming& timing);
  void before_window(Window window, LcoreTiming& timing);
  void after_window(Window window);
  void send(Time now);

 private:
  void hand_to_host(std::span<const TimedFrame> frames, Time now, LcoreTiming& timing);

  WindowLoop& loop_;
  WindowLoop::Exit exit_;
  LinkEnd far_end_;
  const EgressPort& egress_;
  std::shared_ptr<LivePort> port_;
  Time longest_window_ = kNever;
  ElasticBuffer elastic_buffer_;
  bool is_host_;
  Source source_;
  std::size_t device_burst_;
  Time pipeline_delay_{};
  bool is_blocked_ = false;
  std::size_t inspected_ = 0;  // frames at the front of the exit that after_window() has seen
  std::int64_t pfc_frames_seen_ = 0;
};

}  // namespace sluice
