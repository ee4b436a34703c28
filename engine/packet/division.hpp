#pragma once

#include "model/experiment.hpp"

namespace sluice {

/// A fabric's nodes in parts of about equal work, with few links between them. Each process has `cores` parts
/// in a row. A server is never split, and earlier hosts are never in later parts.
struct Division {
  Division(const Experiment& experiment, std::size_t processes, std::size_t cores_each);

  [[nodiscard]] std::size_t process_of(NodeId node) const { return part_of[node] / cores; }
  [[nodiscard]] std::vector<NodeId> nodes_of(std::size_t part) const;

  std::size_t cores;
  std::vector<std::uint32_t> part_of;  ///< by node
  Time lookahead = kNever;             ///< the shortest delay from one part to another
};

}  // namespace sluice
