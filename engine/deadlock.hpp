// Finding a cycle of queues that hold each other back for good.
#pragma once

#include "model/outcome.hpp"

namespace sluice {

/// A sender that a switch holds back, and can release only when one of some queues of its own has sent.
struct Blockage {
  LinkEnd sender{};
  Priority priority = 0;
  std::vector<LinkEnd> waits_for;  ///< all have been paused for long
  bool may_be_ended = false;       ///< by an event that has yet to hit its link
  template <class Archive>
  void serialize(Archive& archive) {
    archive(sender, priority, waits_for, may_be_ended);
  }
};

/// If the run `is_ending`, no event will come to help.
std::optional<Deadlock> find_deadlock(const std::vector<Blockage>& blockages, bool is_ending);

}  // namespace sluice
