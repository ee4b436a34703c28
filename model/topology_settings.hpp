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
  int tiers = 3;
  double oversubscription = 1;
  std::uint32_t parallel = 1;
  PortId planes = 1;
  std::vector<std::string> switches;
  Rate host_rate = Rate::gbps(100);
  std::optional<Rate> fabric_rate;
  Time delay = 1us;
  double loss = 0;
  bool link_retry = false;
  Time reroute_delay = 1ms;
  std::optional<HostId> gpus_per_server;
  Rate server_rate = Servers{}.rate;
  Time server_delay = Servers{}.delay;

  void declare(Settings& settings);

  /// One plane; a custom one comes without its links. Throws SettingError.
  [[nodiscard]] Topology build() const;

  [[nodiscard]] Servers servers() const {
    return {gpus_per_server.value_or(kind == Kind::kRail ? 8 : 1), server_rate, server_delay};
  }
  [[nodiscard]] LinkProperties host_link() const { return {host_rate, delay, loss, link_retry}; }
  [[nodiscard]] LinkProperties fabric_link() const {
    return {fabric_rate.value_or(host_rate), delay, loss, link_retry};
  }
};

/// One [[topology.link]] of a custom topology.
struct CustomLinkSettings {
  std::vector<std::string> between;
  std::optional<Rate> rate;
  std::optional<Time> delay;
  std::optional<double> loss;
  std::optional<bool> link_retry;

  void declare(Settings& settings);
  /// Throws InputError.
  void add_to(Topology& topology, const TopologySettings& defaults) const;
};

}  // namespace sluice
