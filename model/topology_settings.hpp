#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/settings.hpp"
#include "model/topology.hpp"
#include "traffic-gen/setup/servers.hpp"

namespace sluice {

/// The [topology] section of a scenario.
struct TopologySettings {
  enum class Kind { kStar, kDumbbell, kLeafSpine, kFatTree, kRail, kCustom };

  Kind kind = Kind::kStar;
  HostId hosts = 8;
  std::uint32_t leaves = 4;
  std::uint32_t spines = 4;
  std::uint32_t hosts_per_leaf = 4;
  std::uint32_t server_count = 4;
  std::uint32_t radix = 4;
  std::optional<int> given_tiers;
  std::uint32_t servers_per_pod = 32;
  std::uint32_t cores = 4;
  bool rail_only = false;
  double oversubscription = 1;
  std::uint32_t parallel = 1;
  PortId planes = 1;
  std::optional<std::vector<HostId>> infiniband_hosts;
  std::optional<std::vector<int>> infiniband_planes;
  std::vector<std::string> switches;
  std::optional<std::vector<std::string>> host_names;
  Rate host_rate = Rate::gbps(100);
  std::optional<Rate> fabric_rate;
  Time delay = 1us;
  double loss = 0;
  bool link_retry = false;
  Time reroute_delay = 1ms;
  std::optional<HostId> gpus_per_server;
  Rate server_rate = Servers{}.rate;
  Time server_delay = Servers{}.delay;
  HostId usual_gpus = 1;  ///< not a setting: a server model's

  void declare(Settings& settings);

  /// One plane; a custom one comes without its links. Throws SettingError.
  [[nodiscard]] Topology build() const;

  [[nodiscard]] Servers servers() const {
    return {.gpus = gpus_per_server.value_or(kind == Kind::kRail ? 8 : usual_gpus),
            .rate = server_rate,
            .delay = server_delay,
            .has_only_rails = kind == Kind::kRail && rail_only};
  }
  [[nodiscard]] int tiers() const { return given_tiers.value_or(kind == Kind::kRail ? 2 : 3); }
  [[nodiscard]] LinkProperties host_link() const { return {host_rate, delay, loss, link_retry}; }
  [[nodiscard]] LinkProperties fabric_link() const {
    return {fabric_rate.value_or(host_rate), delay, loss, link_retry};
  }
};

/// One [[topology.link]] of a custom topology.
struct CustomLinkSettings {
  std::vector<std::string> between;
  std::optional<std::vector<std::string>> ports;
  std::optional<Rate> rate;
  std::optional<Time> delay;
  std::optional<double> loss;
  std::optional<bool> link_retry;

  void declare(Settings& settings);
  /// Throws InputError.
  void add_to(Topology& topology, const TopologySettings& defaults) const;
};

}  // namespace sluice
