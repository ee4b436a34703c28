#pragma once

#include "model/run_record.hpp"

namespace sluice {

struct PartialRun {
  /// Visits each queue pair that has had data, with the payload that is acknowledged so far.
  using Progress = std::function<void(const std::function<void(HostId, std::uint32_t local_qp, Bytes)>&)>;

  std::vector<NodeId> nodes;             ///< in order. What they send to any other node is lost
  std::shared_ptr<const Routes> routes;  ///< for all its time
  Time limit;
  Time between_looks;
  std::function<bool(Time now, const Progress&)> has_seen_enough{};
};

/// Runs only some nodes on the virtual clock, at most until their ranks have ended. Throws RunError.
RunRecord run_part(const Experiment& experiment, const PartialRun& part);

}  // namespace sluice
