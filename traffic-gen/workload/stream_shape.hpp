#pragma once

#include <limits>
#include <vector>

#include "traffic-gen/workload/messaging.hpp"

namespace sluice {

/// In the order of their code points (RFC 3168).
enum class Ecn : std::uint8_t { kNotEct, kEct1, kEct0, kCe };

/// What a stream sends, and when. It ends at its count or its duration, whichever comes first.
struct StreamShape {
  static constexpr std::int64_t kEndless = std::numeric_limits<std::int64_t>::max();

  Rate rate;                 ///< on the wire
  std::vector<Bytes> sizes;  ///< without the FCS; its frames take them in turn
  std::int64_t count = kEndless;
  Time duration = kNever;
  Ecn ecn = Ecn::kEct0;
  std::int64_t burst = kEndless;  ///< frames between two gaps
  Time burst_gap{};
};

/// One of a job's streams.
struct Stream {
  Rank from;
  Rank to;
  StreamShape shape;
};

}  // namespace sluice
