#include "model/topology.hpp"

#include <fmt/format.h>

#include <charconv>
#include <map>
#include <numeric>

#include "core/error.hpp"
#include "core/spelling.hpp"

namespace sluice {
namespace {

std::optional<HostId> host_number(std::string_view name) {
  if (!name.starts_with("host")) return std::nullopt;
  HostId host = 0;
  const auto [rest, error] = std::from_chars(name.data() + 4, name.data() + name.size(), host);
  return error == std::errc{} && rest == name.data() + name.size() ? std::optional(host) : std::nullopt;
}

}  // namespace

void Topology::name_hosts(std::vector<std::string> names) {
  if (!names.empty() && names.size() != hosts_)
    throw InputError(fmt::format("there are {} names for {} hosts", names.size(), hosts_));
  host_names_ = std::move(names);
  for (HostId host = 0; host < host_names_.size(); ++host) {
    if (!node_with_name_.emplace(host_names_[host], host).second)
      throw InputError(fmt::format("two hosts are called \"{}\"", host_names_[host]));
  }
}

NodeId Topology::add_switch(std::string name) {
  if (switch_names_.size() == kMostSwitches)
    throw InputError(fmt::format("at most {} switches are possible", kMostSwitches));
  if (host_number(name))
    throw InputError(fmt::format("\"{}\" is a host's name; call the switch something else", name));
  const NodeId node = node_count();
  if (!node_with_name_.emplace(name, node).second)
    throw InputError(fmt::format("two {} are called \"{}\"",
                                 is_host(node_with_name_.at(name)) ? "nodes" : "switches", name));
  switch_names_.push_back(std::move(name));
  links_of_node_.emplace_back();
  return node;
}

void Topology::connect(NodeId first, NodeId second, const LinkProperties& properties) {
  if (links_.size() == kMostLinks) throw InputError(fmt::format("at most {} links are possible", kMostLinks));
  const auto link = static_cast<LinkId>(links_.size());
  links_.push_back({properties, {{{first, port_count(first)}, {second, port_count(second)}}}});
  for (const NodeId node : {first, second}) {
    if (port_count(node) == kMostPorts) {
      throw InputError(fmt::format("{} would have more than {} ports, which is the most possible",
                                   name_of(node), kMostPorts));
    }
    links_of_node_[node].push_back(link);
  }
}

void Topology::name_last_ports(std::array<std::string, 2> names) {
  if (names[0].empty() && names[1].empty()) return;
  port_names_.resize(2 * links_.size());
  std::ranges::move(names, port_names_.end() - 2);
}

Topology Topology::in_planes(PortId count) const {
  Topology result(hosts_);
  result.name_hosts(host_names_);
  result.planes_ = count;
  for (PortId plane = 0; plane < count; ++plane) {
    const NodeId shift = result.node_count() - hosts_;
    for (const std::string& name : switch_names_) result.add_switch(fmt::format("plane{}-{}", plane, name));
    const auto copy_of = [&](LinkEnd end) { return is_host(end.node) ? end.node : end.node + shift; };
    for (const Link& link : links_) {
      result.connect(copy_of(link.ends[0]), copy_of(link.ends[1]), link);
      result.name_last_ports({port_name(link.ends[0]), port_name(link.ends[1])});
    }
  }
  return result;
}

std::vector<NodeId> Topology::nodes_between(NodeId first, NodeId end) {
  std::vector<NodeId> nodes(end - first);
  std::iota(nodes.begin(), nodes.end(), first);
  return nodes;
}

Topology::Capacity Topology::capacity_of(NodeId node, const std::vector<std::uint32_t>& tier_of) const {
  Capacity capacity;
  for (PortId port = 0; port < port_count(node); ++port) {
    (tier_of[peer_of({node, port}).node] < tier_of[node] ? capacity.down : capacity.up) +=
        link_at({node, port}).rate.as_double();
  }
  return capacity;
}

double Topology::oversubscription() const {
  const std::vector<std::uint32_t> tier_of = tiers();
  std::map<std::uint32_t, double> worst;
  for (const NodeId node : switch_nodes()) {
    const auto [down, up] = capacity_of(node, tier_of);
    if (up > 0) worst[tier_of[node]] = std::max({worst[tier_of[node]], down / up, 1.0});
  }
  double product = 1;
  for (const auto& [tier, ratio] : worst) product *= ratio;
  return product;
}

std::vector<std::uint32_t> Topology::tiers() const {
  std::vector<std::uint32_t> tier_of(node_count());
  std::vector<NodeId> reached = host_nodes();
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const NodeId node = reached[next];
    for (PortId port = 0; port < port_count(node); ++port) {
      const NodeId peer = peer_of({node, port}).node;
      if (is_host(peer) || tier_of[peer] != 0) continue;
      tier_of[peer] = tier_of[node] + 1;
      reached.push_back(peer);
    }
  }
  return tier_of;
}

std::string Topology::name_of(NodeId node) const {
  if (!is_host(node)) return switch_names_[node - hosts_];
  return host_names_.empty() ? fmt::format("host{}", node) : host_names_[node];
}

std::string Topology::name_of(LinkEnd from) const {
  const NodeId peer = peer_of(from).node;
  int cable = 0;
  for (PortId port = 0; port < from.port && !is_host(peer); ++port)
    cable += peer_of({from.node, port}).node == peer ? 1 : 0;
  return fmt::format("{}>{}{}", name_of(from.node), name_of(peer),
                     cable > 0 ? fmt::format("#{}", cable) : "");
}

std::optional<NodeId> Topology::find(std::string_view name) const {
  if (const auto found = node_with_name_.find(std::string(name)); found != node_with_name_.end())
    return found->second;
  const std::optional<HostId> host = host_number(name);
  return host && is_host(*host) ? host : std::nullopt;
}

NodeId Topology::require(std::string_view name) const {
  if (const std::optional<NodeId> node = find(name)) return *node;
  const std::string hosts = fmt::format("the hosts are host0 to host{}", hosts_ - 1);
  if (!host_names_.empty()) {
    std::vector<std::string> all = host_names_;
    all.insert(all.end(), switch_names_.begin(), switch_names_.end());
    throw InputError(fmt::format("there is no \"{}\"; {}", name, suggest(name, all)));
  }
  if (lower_case(name).starts_with("host"))
    throw InputError(fmt::format("there is no \"{}\"; {}", name, hosts));
  throw InputError(fmt::format("there is no \"{}\"; {} ({})", name, suggest(name, switch_names_), hosts));
}

}  // namespace sluice
