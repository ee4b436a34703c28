#pragma once

#include <array>
#include <vector>

#include "traffic-gen/setup/connection.hpp"

namespace sluice {

/// What keeps a queue pair that has data from sending it at line rate, apart from its port.
enum class Limit : std::uint8_t {
  kController,
  kWindow,     ///< nic.window
  kTransport,  ///< it has as many packets outstanding as the protocol allows
  kNone,
};

/// By Limit, without kNone.
using LimitTimes = std::array<Time, 3>;

/// What one requester did, for the findings.
struct FlowRecord {
  struct Move {
    Time at;
    Plane plane;
  };

  std::uint32_t local_qp = 0;
  Plane plane = 0;  ///< at first, unless it sprays
  Bytes acknowledged = 0;
  Time first = kNever;  ///< when it first had work
  Time last{};
  Time active{};  ///< with work
  LimitTimes limited{};

  std::vector<Move> moves{};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(local_qp, acknowledged, first, last, active, limited, plane, moves);
  }
};

}  // namespace sluice
