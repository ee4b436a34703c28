#pragma once

#include <vector>

#include "wire/format/ip_address.hpp"

namespace sluice {

/// The fabric's own addresses in one subnet.
struct Gateway {
  std::optional<InterfaceAddress> ipv4;
  std::optional<InterfaceAddress> ipv6;

  /// The one of the same version as `other`.
  [[nodiscard]] const std::optional<InterfaceAddress>& like(const IpAddress& other) const {
    return other.is_v6() ? ipv6 : ipv4;
  }
  [[nodiscard]] bool has_address(const IpAddress& address) const {
    const std::optional<InterfaceAddress>& own = like(address);
    return own && own->address == address;
  }
  [[nodiscard]] bool has_host(const IpAddress& address) const {
    const std::optional<InterfaceAddress>& own = like(address);
    return own && own->has_host(address);
  }

  bool operator==(const Gateway&) const = default;
};

/// How routed ports divide a fabric. Frames are bridged within a subnet, and the ports that are not routed
/// make one more, without a gateway.
///
/// A gateway is to the bridge like a host that is at every switch. As the origin of a FabricTag, it has a
/// number after those of the hosts.
struct Subnets {
  using Id = std::uint32_t;
  static constexpr Id kNotRouted = ~Id{0};

  std::vector<Gateway> gateways;  ///< by subnet
  std::vector<Id> of_host;

  [[nodiscard]] HostId origin_of_gateway(Id subnet) const {
    return static_cast<HostId>(of_host.size()) + subnet;
  }
  [[nodiscard]] bool is_gateway(HostId origin) const { return origin >= of_host.size(); }
  [[nodiscard]] Id of(HostId origin) const {
    return is_gateway(origin) ? origin - static_cast<Id>(of_host.size()) : of_host[origin];
  }
  /// Whether a frame may be bridged from there to that host.
  [[nodiscard]] bool joins(HostId origin, HostId host) const {
    return host < of_host.size() && of(origin) == of_host[host];
  }
};

}  // namespace sluice
