#pragma once

#include "model/run_record.hpp"

namespace sluice {

struct PartialRun {
  /// The payload that a host's NIC has placed so far.
  using Delivered = std::function<Bytes(HostId)>;

  std::vector<NodeId> nodes;  ///< in order. What they send to any other node is lost
  Time limit;
  Time between_looks;
  std::function<bool(Time now, const Delivered&)> has_seen_enough{};
};

/// Runs only some nodes on the virtual clock, at most until their ranks have ended. Throws RunError.
RunRecord run_part(const Experiment& experiment, const PartialRun& part);

}  // namespace sluice
