#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "wire/format/layout.hpp"

namespace sluice {

/// Bit n stands for priority n.
using PriorityMask = unsigned;

constexpr PriorityMask mask_of(Priority priority) { return 1U << priority; }
constexpr bool contains(PriorityMask mask, Priority priority) { return (mask >> priority & 1U) != 0; }

/// The mask must not be empty.
constexpr Priority highest_of(PriorityMask mask) { return static_cast<Priority>(31 ^ __builtin_clz(mask)); }

inline PriorityMask mask_of(const std::vector<int>& priorities) {
  PriorityMask mask = 0;
  for (const int priority : priorities) mask |= mask_of(static_cast<Priority>(priority));
  return mask;
}

/// Calls `visit` for each priority in the mask, lowest first.
template <class Visitor>
void for_each_priority(PriorityMask mask, Visitor visit) {
  for (; mask != 0; mask &= mask - 1) visit(static_cast<Priority>(__builtin_ctz(mask)));
}

template <class Type>
using PerPriority = std::array<Type, kPriorities>;

/// By priority, the queue that it takes. With credits, those are a service level and a virtual lane.
using LaneMap = PerPriority<std::uint8_t>;
inline constexpr LaneMap kOwnLanes{0, 1, 2, 3, 4, 5, 6, 7};

enum class Trust { kDscp, kPcp };

/// Chooses a frame's queue. Frames without the trusted field fall back on the tag, then on priority 0.
struct Classifier {
  Trust trust = Trust::kDscp;
  std::array<std::uint8_t, 64> priority_of_dscp{};
  LaneMap priority_of_tag = kOwnLanes;

  /// Of an IP packet without a VLAN tag.
  [[nodiscard]] Priority of_untagged(unsigned dscp) const {
    return trust == Trust::kDscp ? priority_of_dscp[dscp] : priority_of_tag[0];
  }
  [[nodiscard]] Priority classify(const std::uint8_t* frame, Layout layout) const {
    if (trust == Trust::kDscp && layout.is_ip()) return priority_of_dscp[traffic_class(frame, layout) >> 2U];
    return priority_of_tag[layout.is_tagged ? header_at<VlanTag>(frame, kEthernetSize).priority() : 0];
  }
};

}  // namespace sluice
