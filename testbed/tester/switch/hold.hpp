// A receiver that pauses the switch makes a queue whose length the tester knows to the byte.
#pragma once

#include "testbed/tester/switch/switch_tester.hpp"

namespace sluice::tester {

/// Within one attempt of the tester's, and in its lossless priority.
class Hold {
 public:
  explicit Hold(SwitchTester& tester) : tester_(tester), priority_(tester.settings().priority) {}

  /// Adds frames to the queue at the end of the path, which it pauses first. It returns when the switch has
  /// them all, or has paused their sender for good.
  Flow& fill(Path path, StreamShape shape);
  [[nodiscard]] bool is_paused(std::size_t sender) const {
    return contains(tester_.port(sender).pauses().standing, priority_);
  }
  [[nodiscard]] Time time_held() const { return tester_.bench().now() - started_; }

  /// Lets the queues drain. Throws Disturbed if frames left them early.
  void release();
  /// Throws Disturbed if any were lost.
  void require_all_arrived() const;

 private:
  SwitchTester& tester_;
  Priority priority_;
  std::set<std::size_t> receivers_;
  std::vector<Flow*> flows_;
  Time started_ = tester_.bench().now();
  Time lasted_{};
};

/// Frames that add up to `bytes`. All but the first two are full, so that the last meets the same test in the
/// switch.
StreamShape shape_of_bytes(const SwitchTester& tester, Bytes bytes, Rate rate);

/// For a trial in which frames came through a storm that had not surely held them.
Disturbed lapse_of(SwitchTester& tester, std::size_t receiver);

}  // namespace sluice::tester
