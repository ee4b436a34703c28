#pragma once

#include "model/experiment.hpp"

namespace sluice {

struct ShardCounts {
  std::size_t cores = 1;  ///< in each process
  std::size_t processes = 1;
  std::size_t process = 0;  ///< this one
};

/// A fabric's nodes in shards of about equal work, with few links between them. Each process has `cores`
/// shards in a row. A server is never split, and earlier hosts are never in later shards.
struct Sharding : ShardCounts {
  Sharding(const Experiment& experiment, ShardCounts counts);

  [[nodiscard]] std::size_t process_of(NodeId node) const { return shard_of[node] / cores; }
  [[nodiscard]] std::vector<NodeId> nodes_of(std::size_t shard) const;

  std::vector<std::uint32_t> shard_of;  ///< by node
  Time lookahead = kNever;              ///< the shortest delay from one shard to another
};

}  // namespace sluice
