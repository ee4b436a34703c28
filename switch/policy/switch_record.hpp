#pragma once

#include "core/variable_log.hpp"
#include "wire/port/queue_gauge.hpp"

namespace sluice {

/// How full the lossless part of a buffer got. A group is what came by one port in one priority.
struct BufferOccupancy {
  Bytes peak = 0;           ///< of the fullest group, without its headroom
  std::int64_t groups = 0;  ///< those that reached a quarter of that
  Bytes xoff = 0;           ///< for so many
};

/// A switch at the end of a run, apart from its ports.
struct SwitchRecord {
  std::vector<QueueGauge> queues;  ///< by port
  BufferOccupancy occupancy;
  std::uint64_t hash_salt = 0;
  std::vector<VariableLog> algorithms{};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(queues, occupancy, hash_salt, algorithms);
  }
};

}  // namespace sluice
