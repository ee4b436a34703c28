#include "model/routed_ports.hpp"

#include <fmt/format.h>

#include "core/error.hpp"

namespace sluice {
namespace {

Gateway gateway_of(const PortSettings& port) { return {port.switch_ip, port.switch_ipv6}; }

void require_apart(const char* key, const std::optional<InterfaceAddress>& own,
                   const std::optional<InterfaceAddress>& other, HostId other_host) {
  if (!own || !other || !own->overlaps(*other)) return;
  throw SettingError(key,
                     fmt::format("this overlaps {} of host{}'s port. Give the ports of one subnet the same "
                                 "switch_ip and switch_ipv6, and keep other subnets apart",
                                 other->text(), other_host));
}

void require_in_subnet(const char* key, const IpAddress& address, const InterfaceAddress& gateway) {
  if (gateway.has_host(address) && address != gateway.address) return;
  throw SettingError(key, fmt::format("the generator's address is {}; give it a free one in the subnet of {}",
                                      address.text(), gateway.text()));
}

void check_routed_rank(const PortSettings& port, const NicSettings& nic) {
  if (nic.encapsulation().source_route)
    throw InputError(fmt::format("host{}'s port is routed, so nic.routing cannot be srv6", port.host));
  if (nic.encapsulation().ipv6 && !(port.switch_ipv6 && port.ipv6))
    throw InputError(fmt::format(
        "host{} sends IPv6 to another subnet, so its [[port]] needs a switch_ipv6 and an ipv6", port.host));
}

}  // namespace

std::shared_ptr<const Subnets> subnets_of(const Experiment& experiment) {
  Subnets subnets{{}, std::vector(experiment.topology.host_count(), Subnets::kNotRouted)};
  for (const auto& [host, port] : experiment.ports) {
    if (!port.is_routed()) continue;
    const auto known = std::ranges::find(subnets.gateways, gateway_of(port));
    subnets.of_host[host] = static_cast<Subnets::Id>(known - subnets.gateways.begin());
    if (known == subnets.gateways.end()) subnets.gateways.push_back(gateway_of(port));
  }
  return subnets.gateways.empty() ? nullptr : std::make_shared<const Subnets>(std::move(subnets));
}

void settle_routed_port(PortSettings& port, const std::map<HostId, PortSettings>& others) {
  if (!port.is_routed()) return;
  for (const auto& [host, other] : others) {
    if (gateway_of(other) == gateway_of(port)) continue;
    require_apart("switch_ip", port.switch_ip, other.switch_ip, host);
    require_apart("switch_ipv6", port.switch_ipv6, other.switch_ipv6, host);
  }
  if (!port.switch_ip) {
    if (!port.host_device) return;
    throw SettingError("switch_ipv6",
                       "the generator finds its gateway by ARP, so give the port a switch_ip too");
  }
  if (port.gateway && !port.switch_ip->has_host(IpAddress(*port.gateway)))
    throw SettingError("gateway", "this is not in the subnet of " + port.switch_ip->text());
  port.gateway = port.gateway.value_or(port.switch_ip->address.v4());
  if (!port.host_device) return;
  require_in_subnet("ip", IpAddress(port.address().ipv4), *port.switch_ip);
  if (port.ipv6 && port.switch_ipv6) require_in_subnet("ipv6", IpAddress(*port.ipv6), *port.switch_ipv6);
}

void check_routed_job(const Job& job, const std::map<HostId, PortSettings>& ports) {
  std::vector<std::pair<const PortSettings*, const NicSettings*>> generators;
  for (std::size_t rank = 0; rank < job.hosts.size(); ++rank) {
    const auto port = ports.find(job.hosts[rank]);
    if (port != ports.end() && port->second.host_device)
      generators.emplace_back(&port->second, &job.nics[rank]->settings);
  }
  const auto in_first_subnet = [&](const auto& each) {
    return gateway_of(*each.first) == gateway_of(*generators.front().first);
  };
  if (std::ranges::all_of(generators, in_first_subnet)) return;
  for (const auto& [port, nic] : generators) {
    if (!port->gateway)
      throw InputError(fmt::format(
          "some of its hosts are on routed ports, which host{} cannot reach; give its [[port]] a switch_ip",
          port->host));
  }
  for (const auto& [port, nic] : generators) {
    if (port->is_routed()) check_routed_rank(*port, *nic);
  }
}

}  // namespace sluice
