// GOAL schedules (Hoefler, Siebert and Lumsdaine, 2009), in the text form that LogGOPSim's txt2bin reads.
#pragma once

#include "traffic-gen/workload/traces/trace.hpp"

namespace sluice {

struct GoalFile {
  struct Action {
    Step::Kind kind;
    std::uint8_t cpu = 0;  ///< its rank's are numbered from 0 as they appear
    std::uint8_t nic = 0;
    Rank rank = 0;
    Rank peer = 0;
    std::uint32_t tag = 0;  ///< numbered from 0 as they appear
    std::uint32_t line = 0;
    std::int64_t amount = 0;  ///< bytes or nanoseconds
  };

  /// Between two actions of one rank.
  struct Dependency {
    std::uint32_t earlier;
    std::uint32_t later;
    bool on_start;
    std::uint32_t line;
  };

  Rank ranks = 0;
  std::size_t heading_line = 0;
  std::vector<Action> actions;
  std::vector<Dependency> dependencies;

  /// Throws InputError.
  static GoalFile read(const std::string& path, ImportReport& report);
};

}  // namespace sluice
