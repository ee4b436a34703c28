#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/units.hpp"
#include "wire/format/address.hpp"

namespace sluice {

/// Hosts come first, so a host's NodeId is its HostId; then the switches.
using NodeId = std::uint32_t;
using LinkId = std::uint32_t;

struct LinkEnd {
  NodeId node;
  PortId port;

  bool operator==(const LinkEnd&) const = default;
};

struct LinkProperties {
  Rate rate;
  Time delay;
  double loss;
  bool retries = false;  ///< it has link-level retry

  [[nodiscard]] Time round_trip() const { return 2 * delay; }
};

/// A full-duplex cable, the same both ways.
struct Link : LinkProperties {
  std::array<LinkEnd, 2> ends;
};

/// Nodes and the cables between them. A node's ports are numbered in the order of connect().
class Topology {
 public:
  static constexpr std::size_t kMostPorts = 16384;
  static constexpr std::size_t kMostLinks = 4'000'000;
  static constexpr std::size_t kMostSwitches = 32768;

  explicit Topology(HostId hosts = 0) : hosts_(hosts), links_of_node_(hosts) {}

  /// One for each host, before there is any switch. Throws InputError.
  void name_hosts(std::vector<std::string> names);
  /// Empty unless they were given. They are then called host0, host1 and so on.
  [[nodiscard]] const std::vector<std::string>& host_names() const { return host_names_; }
  /// These two throw InputError beyond the limits above.
  NodeId add_switch(std::string name);
  void connect(NodeId first, NodeId second, const LinkProperties& properties);

  /// What the devices call the two ends of the last link. Either may be empty.
  void name_last_ports(std::array<std::string, 2> names);
  /// Empty unless it was given.
  [[nodiscard]] std::string port_name(LinkEnd end) const {
    return index_of(end) < port_names_.size() ? port_names_[index_of(end)] : "";
  }

  /// The same hosts on this many copies of the switches, called plane0-NAME and so on. A host's port n leads
  /// to plane n.
  [[nodiscard]] Topology in_planes(PortId count) const;
  [[nodiscard]] PortId plane_count() const { return planes_; }
  [[nodiscard]] PortId plane_of(NodeId a_switch) const {
    return static_cast<PortId>((a_switch - hosts_) / (switch_names_.size() / planes_));
  }

  [[nodiscard]] HostId host_count() const { return hosts_; }
  [[nodiscard]] NodeId node_count() const { return static_cast<NodeId>(links_of_node_.size()); }
  [[nodiscard]] bool is_host(NodeId node) const { return node < hosts_; }
  [[nodiscard]] const std::vector<Link>& links() const { return links_; }

  [[nodiscard]] std::vector<NodeId> host_nodes() const { return nodes_between(0, hosts_); }
  [[nodiscard]] std::vector<NodeId> switch_nodes() const { return nodes_between(hosts_, node_count()); }
  [[nodiscard]] std::vector<NodeId> all_nodes() const { return nodes_between(0, node_count()); }

  /// By node: how far it is from the nearest host. That is 0 for a host, and for a switch that reaches none.
  [[nodiscard]] std::vector<std::uint32_t> tiers() const;
  struct Capacity {
    double down = 0;  ///< towards the hosts, in bits a second
    double up = 0;
  };
  /// Of a switch. `tier_of` is from tiers().
  [[nodiscard]] Capacity capacity_of(NodeId node, const std::vector<std::uint32_t>& tier_of) const;
  /// The product of each tier's worst ratio of capacity towards the hosts to capacity onwards. At least 1.
  [[nodiscard]] double oversubscription() const;

  /// By port.
  [[nodiscard]] const std::vector<LinkId>& links_of(NodeId node) const { return links_of_node_[node]; }
  [[nodiscard]] PortId port_count(NodeId node) const { return static_cast<PortId>(links_of(node).size()); }
  [[nodiscard]] const Link& link_at(LinkEnd end) const { return links_[links_of(end.node)[end.port]]; }

  [[nodiscard]] LinkEnd peer_of(LinkEnd end) const {
    const Link& link = link_at(end);
    return link.ends[link.ends[0].node == end.node ? 1 : 0];
  }

  /// Numbers the ends of all links, from 0 and plane by plane.
  [[nodiscard]] std::size_t index_of(LinkEnd end) const {
    return std::size_t{2} * links_of(end.node)[end.port] + (link_at(end).ends[0].node == end.node ? 0 : 1);
  }

  [[nodiscard]] LinkEnd end_with(std::size_t index) const { return links_[index / 2].ends[index % 2]; }

  [[nodiscard]] std::string name_of(NodeId node) const;
  /// One direction of a link, such as "leaf0>spine1". Parallel cables after the first have a number.
  [[nodiscard]] std::string name_of(LinkEnd from) const;
  /// A host with a name of its own is also found by its number, as host3, unless that is another's name.
  [[nodiscard]] std::optional<NodeId> find(std::string_view name) const;
  /// Like find(), but throws InputError with the likely name.
  [[nodiscard]] NodeId require(std::string_view name) const;

 private:
  static std::vector<NodeId> nodes_between(NodeId first, NodeId end);

  HostId hosts_;
  PortId planes_ = 1;
  std::vector<std::string> switch_names_;
  std::vector<std::string> host_names_;
  std::vector<std::string> port_names_;  // by index_of(), up to the last that has one
  std::unordered_map<std::string, NodeId> node_with_name_;
  std::vector<Link> links_;
  std::vector<std::vector<LinkId>> links_of_node_;
};

}  // namespace sluice
