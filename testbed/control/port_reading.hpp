#pragma once

#include <string>
#include <utility>
#include <vector>

#include "wire/format/address.hpp"

namespace sluice {

/// One port's counters, under the names that ethtool and mlx5 give them where they have any.
struct PortReading {
  std::string node;
  PortId port = 0;
  std::string peer;
  std::vector<std::pair<std::string, std::int64_t>> counters;  ///< all only grow, but for the gauges

  /// What a queue or a priority group holds, and the like.
  static bool is_gauge(std::string_view name) {
    return name.starts_with("queue") || name.starts_with("pg") || name == "link_up" ||
           name == "faults_pending";
  }
};

}  // namespace sluice
