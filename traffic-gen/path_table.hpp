#pragma once

#include <tsl/robin_map.h>

#include <vector>

#include "traffic-gen/nic/timers.hpp"
#include "wire/address.hpp"

namespace sluice {

constexpr std::uint64_t pair_key(std::uint32_t from, std::uint32_t to) {
  return std::uint64_t{from} << 32U | to;
}

/// The paths that the jobs of one priority take. It grows with the hosts and with the pairs of edge switches,
/// and not with the pairs of hosts.
struct PathTable {
  struct Host {
    std::uint32_t edge;
    PathSpan as_sender;
    PathSpan as_receiver;
  };

  std::vector<Host> hosts;
  tsl::robin_map<std::uint64_t, PathSpan, MixedHash> between_edges;  ///< by pair_key()
  PathSpan worst;  ///< no path is longer or slower in any respect

  [[nodiscard]] PathSpan between(HostId from, HostId to) const {
    PathSpan span = hosts[from].as_sender;
    if (const auto middle = between_edges.find(pair_key(hosts[from].edge, hosts[to].edge));
        middle != between_edges.end())
      span += middle->second;
    return span += hosts[to].as_receiver;
  }
};

}  // namespace sluice
