// Choosing a job's hosts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/random.hpp"
#include "core/settings.hpp"
#include "wire/address.hpp"

namespace sluice {

inline constexpr HostId kMostHosts = 1U << 20U;

/// The hosts of a fabric, as far as a workload cares.
struct Cluster {
  std::vector<std::uint32_t> leaf_of_host;
  RandomStream draws;

  /// Throws SettingError for `key` unless all of `hosts` exist.
  void require(const std::vector<HostId>& hosts, const std::string& key) const;
  [[nodiscard]] std::vector<HostId> all_hosts() const;
};

namespace kind {

/// Such as "0-3,8", 5 or [1, 2], in the order given.
struct HostList {
  static std::vector<HostId> parse(const Value& value);
  static Value print(const std::vector<HostId>& hosts);
  static std::string describe() { return R"(host numbers, such as "0-3,8")"; }
};

}  // namespace kind

enum class Placement { kPacked, kScatter, kRandom };

/// The `hosts` and `placement` of a collective.
struct RankPlacement {
  std::optional<std::vector<HostId>> hosts;
  Placement placement = Placement::kPacked;

  void declare(Settings& settings);
  /// The host of each rank.
  [[nodiscard]] std::vector<HostId> place(const Cluster& cluster) const;
};

}  // namespace sluice
