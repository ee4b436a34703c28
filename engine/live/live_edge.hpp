#pragma once

#include <memory>

#include "engine/live/elastic_buffer.hpp"
#include "engine/live/live_port.hpp"
#include "engine/packet/window_loop.hpp"
#include "model/live_timing.hpp"

namespace sluice {

/// Joins one of a WindowLoop's exits to a live port. A full elastic buffer leaves frames in the port, and a
/// full port blocks the node's egress.
///
/// A turn of the poll loop calls receive(), then before_window() and after_window() around each window, then
/// send(). RingEdge and DeviceEdge have those calls.
class LiveEdge {
 public:
  static constexpr unsigned kSlackFrames = 2048;

  /// In a longer window, frames would be handed over that a pause sent within it should have held.
  [[nodiscard]] Time longest_window() const { return longest_window_; }

  [[nodiscard]] const LivePort& port() const { return *port_; }
  [[nodiscard]] bool has_arrivals() const { return elastic_buffer_.size() > 0; }
  [[nodiscard]] std::size_t unsent() const { return exit_.frames->size(); }

 protected:
  static constexpr std::size_t kBurst = 128;

  LiveEdge(const Fabric& fabric, WindowLoop& loop, WindowLoop::Exit exit, std::shared_ptr<LivePort> port);

  /// To the node, at the times that they have.
  void deliver(std::span<const TimedFrame> frames) {
    loop_.deliver_in_order(exit_.end, [frames](auto add) {
      for (const TimedFrame& frame : frames) add(frame, frame.at());
    });
  }

  /// Offers the port the first frames that wait to leave.
  void send_first(std::size_t count, Time now);

  WindowLoop& loop_;
  WindowLoop::Exit exit_;
  EgressPort& egress_;
  std::shared_ptr<LivePort> port_;
  ElasticBuffer elastic_buffer_;  // a host has no buffer for a late burst to overrun, and leaves it empty
  bool is_host_;
  bool is_blocked_ = false;
  Time resting_until_{};  // it stays blocked until then

 private:
  Time longest_window_;
};

}  // namespace sluice
