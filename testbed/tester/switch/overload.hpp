// More into one port than it can send, for queues that no pause can hold.
#pragma once

#include "testbed/tester/switch/survey.hpp"

namespace sluice::tester {

class Overload {
 public:
  /// Throws Skipped if the tester's ports cannot overload the end of the survey's path.
  explicit Overload(Survey& survey);

  [[nodiscard]] std::size_t sender_count() const { return loads_.size(); }

  /// Within an attempt: starts a flow from each sender in each priority, and returns when all those queues
  /// have been full for a while. They are full when frames are lost or the senders paused. Throws Skipped if
  /// they never are.
  std::vector<Flow*> run(std::span<const Priority> priorities, Bytes size, Ecn ecn = Ecn::kEct0);

  /// The length of each priority's queue when all of them are full, on average. By Little's law, that is its
  /// rate times the time that its frames wait.
  Bytes queue_limit(std::span<const Priority> priorities, Bytes size);

 private:
  Survey& survey_;
  SwitchTester& tester_;
  std::size_t receiver_;
  std::vector<std::pair<std::size_t, double>> loads_;  // a sender, and its rate
  double excess_bps_ = 0;
};

}  // namespace sluice::tester
