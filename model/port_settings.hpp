#pragma once

#include <optional>
#include <string>

#include "core/settings.hpp"
#include "wire/format/ip_address.hpp"

namespace sluice {

/// One [[port]] of a scenario: the two ends of a host's cable, as DPDK devices.
struct PortSettings {
  enum class Pause { kAuto, kPfc, kTunnel };

  HostId host = 0;
  std::optional<std::string> switch_device;
  std::optional<std::string> host_device;
  std::optional<MacAddress> mac;
  std::optional<Ipv4Address> ip;
  std::optional<Ipv6Address> ipv6;
  std::optional<Ipv4Address> gateway;
  std::optional<InterfaceAddress> switch_ip;
  std::optional<InterfaceAddress> switch_ipv6;
  std::optional<bool> lldp;
  std::optional<Bytes> mtu;
  Pause pause = Pause::kAuto;

  void declare(Settings& settings);
  [[nodiscard]] HostAddress address() const;
  [[nodiscard]] bool is_routed() const { return switch_ip || switch_ipv6; }
};

std::string format_ipv4(const Ipv4Address& address);

}  // namespace sluice
