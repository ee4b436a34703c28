// Finding a cycle of queues that hold each other back for good.
#pragma once

#include "testbed/fabric/fabric.hpp"

namespace sluice {

/// A sender that a switch holds back, and can release only when one of some queues of its own has sent.
struct Blockage {
  LinkEnd sender;
  Priority priority;
  std::vector<LinkEnd> waits_for;  ///< all have been paused for long
  template <class Archive>
  void transfer(Archive& archive) {
    archive(sender, priority, waits_for);
  }
};

struct Deadlock {
  Priority priority;
  std::vector<LinkEnd> cycle;  ///< each waits for the next

  /// Such as "s0>s1".
  [[nodiscard]] std::vector<std::string> port_names(const Topology& topology) const;
};

/// Appends those of one switch.
void find_blockages(const Fabric& fabric, NodeId node, Time now, std::vector<Blockage>& blockages);

std::optional<Deadlock> find_deadlock(const std::vector<Blockage>& blockages);

}  // namespace sluice
