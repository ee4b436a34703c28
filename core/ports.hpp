#pragma once

#include <cstdint>

namespace sluice {

using PortId = std::uint16_t;
inline constexpr PortId kNoPort = 0xFFFF;

using Priority = unsigned;
inline constexpr Priority kPriorities = 8;

struct QueueId {
  PortId port;
  Priority priority;
};

/// The switches that have hosts are *edges*, and have numbers of their own.
using EdgeId = std::uint32_t;
inline constexpr EdgeId kNotAnEdge = ~EdgeId{0};

}  // namespace sluice
