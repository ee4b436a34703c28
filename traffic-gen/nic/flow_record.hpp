#pragma once

#include <array>
#include <vector>

#include "traffic-gen/nic/connection.hpp"

namespace sluice {

/// What keeps a queue pair that has data from sending it at line rate, apart from its port.
enum class Limit : std::uint8_t {
  kNone,
  kController,
  kWindow,     ///< nic.window
  kTransport,  ///< it has as many packets outstanding as the protocol allows
};

/// By Limit.
using LimitTimes = std::array<Time, 4>;

/// What one requester did, for the findings.
struct FlowRecord {
  struct Move {
    Time at;
    Plane plane;
  };

  std::uint32_t local_qp = 0;
  Bytes acknowledged = 0;
  Time first = kNever;  ///< when it first had work
  Time last{};
  Time active{};  ///< with work
  LimitTimes limited{};
  Time longest_timeout{};  ///< of those that ran out
  Plane plane = 0;         ///< at first, unless it sprays
  std::vector<Move> moves{};

  template <class Archive>
  void transfer(Archive& archive) {
    archive(local_qp, acknowledged, first, last, active, limited, longest_timeout, plane, moves);
  }
};

}  // namespace sluice
