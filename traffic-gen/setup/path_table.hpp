#pragma once

#include <tsl/robin_map.h>

#include <vector>

#include "traffic-gen/setup/slowdown.hpp"
#include "traffic-gen/setup/timers.hpp"
#include "wire/format/address.hpp"
#include "wire/port/window.hpp"

namespace sluice {

constexpr std::uint64_t pair_key(std::uint32_t from, std::uint32_t to) {
  return std::uint64_t{from} << 32U | to;
}

/// The paths that the jobs of one priority take. It grows with the hosts and with the pairs of edge switches,
/// and not with the pairs of hosts.
struct PathTable {
  using Slowdowns = std::vector<std::shared_ptr<const Slowdown>>;

  struct Host {
    std::uint32_t edge;
    PathSpan as_sender;
    PathSpan as_receiver;
  };

  std::vector<Host> hosts;
  tsl::robin_map<std::uint64_t, PathSpan, MixedHash> between_edges;  ///< by pair_key()
  PathSpan worst;  ///< no path is longer or slower in any respect

  // Only those with a link that an event slows.
  std::map<HostId, Slowdowns> slowed_hosts;
  std::map<std::uint64_t, Slowdowns> slowed_between_edges;
  int most_slowdown = 1;

  /// The most that a link of the path was slowed, at any time in the window.
  [[nodiscard]] int slowdown(HostId from, HostId to, Window window) const {
    int most = 1;
    const auto look_up = [&](const auto& slowed, auto key) {
      const auto found = slowed.find(key);
      if (found == slowed.end()) return;
      for (const auto& each : found->second)
        most = std::max(most, each->most_within(window.from, window.until));
    };
    look_up(slowed_hosts, from);
    look_up(slowed_hosts, to);
    look_up(slowed_between_edges, pair_key(hosts[from].edge, hosts[to].edge));
    return most;
  }

  [[nodiscard]] PathSpan between(HostId from, HostId to) const {
    PathSpan span = hosts[from].as_sender;
    if (const auto middle = between_edges.find(pair_key(hosts[from].edge, hosts[to].edge));
        middle != between_edges.end())
      span += middle->second;
    return span += hosts[to].as_receiver;
  }
};

}  // namespace sluice
