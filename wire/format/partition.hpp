// InfiniBand's partition keys (volume 1, section 10.9), which RoCE keeps in its BTH.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace sluice {

/// 15 bits name the partition, and the top one marks a full member.
using PartitionKey = std::uint16_t;

inline constexpr PartitionKey kFullMember = 0x8000;
inline constexpr PartitionKey kDefaultPartition = 0x7FFF;

/// The keys of one host.
struct PartitionTable {
  std::vector<PartitionKey> keys{kDefaultPartition | kFullMember};

  [[nodiscard]] bool has(PartitionKey key) const { return std::ranges::count(keys, key) > 0; }
  /// It may not claim more than it is.
  [[nodiscard]] bool may_send(PartitionKey key) const { return has(key) || has(key | kFullMember); }
  /// Two limited members cannot reach each other.
  [[nodiscard]] bool may_receive(PartitionKey key) const {
    return has(key | kFullMember) || ((key & kFullMember) != 0 && has(key & kDefaultPartition));
  }
};

}  // namespace sluice
