#pragma once

#include <array>

#include "scenario/import/scenario_draft.hpp"

namespace sluice {

/// An htsim .topo file: a regular fat tree of two or three tiers.
struct HtsimTree {
  struct Tier {
    std::int64_t gbps = 0;  ///< of the links to the tier below, as is the delay
    std::int64_t delay_ns = 0;
    std::int64_t latency_ns = 0;
    std::int64_t ports_down = 0;
    std::int64_t ports_up = 0;
    std::int64_t bundle = 1;
  };

  std::int64_t hosts = 0;
  std::int64_t hosts_per_pod = 0;
  std::vector<Tier> tiers;
  Topology topology;
  std::vector<std::vector<LinkId>>
      core_links;  ///< of each switch in the middle tier, the first of each bundle

  /// Throws InputError.
  static HtsimTree read(const std::string& path, ScenarioDraft& draft);
  /// What htsim builds without a file: the fat tree of three tiers with so many hosts.
  static HtsimTree usual(std::int64_t hosts, ScenarioDraft& draft);

  /// Cables and switches, from one host to another.
  [[nodiscard]] Time one_way_delay(HostId from, HostId to) const;
};

}  // namespace sluice
