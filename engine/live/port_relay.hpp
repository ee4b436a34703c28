#pragma once

#include <array>

#include "engine/live/live_port.hpp"

namespace sluice {

/// Polls a port on behalf of another lcore, so that the driver's work is not done where the node runs. It
/// drops nothing: when one side is full, it leaves frames in the other.
class PortRelay {
 public:
  explicit PortRelay(std::shared_ptr<LivePort> port) : port_(std::move(port)) {
    std::tie(own_end_, node_end_) = make_ring_cable(kRingFrames);
    node_end_->lead_to(port_->cable());
  }

  /// What the node's lcore uses in place of the port.
  [[nodiscard]] std::shared_ptr<LivePort> node_end() const { return node_end_; }

  void step() {
    inbound_.move(*port_, *own_end_);
    outbound_.move(*own_end_, *port_);
  }

 private:
  static constexpr unsigned kRingFrames = 512;

  class Direction {
   public:
    Direction() = default;
    Direction(const Direction&) = delete;
    Direction& operator=(const Direction&) = delete;
    ~Direction() { free_frames(held_); }

    void move(LivePort& from, LivePort& to) {
      if (held_.empty()) held_ = std::span(burst_).first(from.receive(burst_));
      if (!held_.empty()) held_ = held_.subspan(to.send(held_));
    }

   private:
    std::array<TimedFrame, 64> burst_{};
    std::span<TimedFrame> held_;
  };

  std::shared_ptr<LivePort> port_;
  std::shared_ptr<LivePort> own_end_;
  std::shared_ptr<LivePort> node_end_;
  Direction inbound_;
  Direction outbound_;
};

}  // namespace sluice
