#pragma once

#include <memory>
#include <span>

#include "core/prefetch.hpp"
#include "switch/policy/route_table.hpp"

namespace sluice {

/// A switch's routes, laid out for lookups: following a RouteTable's pointers would miss the cache at each.
class ForwardingTable {
 public:
  ForwardingTable(std::shared_ptr<const HostDirectory> hosts, std::uint32_t own_edge,
                  std::shared_ptr<const RouteTable> routes, std::size_t port_count)
      : attachments_(*hosts),
        own_edge_(own_edge),
        own_ports_(static_cast<PortId>(port_count)),
        hosts_(std::move(hosts)) {
    reroute(std::move(routes));
  }

  void reroute(std::shared_ptr<const RouteTable> routes) {
    given_ = std::move(routes);
    routes_ = dead_ports_.empty() ? given_ : std::make_shared<const RouteTable>(given_->without(dead_ports_));
    group_of_edge_ = routes_->group_of_edge;
    has_choice_ = routes_->has_choice();
    groups_.clear();
    ports_.clear();
    for (const std::vector<PortId>& group : routes_->groups)
      add_group(group.empty() ? std::span(&kNoPort, 1) : std::span(group));
    first_own_group_ = static_cast<std::uint32_t>(groups_.size());
    for (PortId port = 0; port < own_ports_; ++port) add_group({&port, 1});
  }

  void set_link(PortId port, bool is_up) {
    if (is_up ? dead_ports_.erase(port) > 0 : dead_ports_.insert(port).second) reroute(given_);
  }

  void prefetch() const {
    constexpr std::size_t kMostLines = 16;
    if (group_of_edge_.size_bytes() <= kMostLines * kCacheLine)
      prefetch_lines(group_of_edge_.data(), group_of_edge_.size_bytes() / kCacheLine + 1);
    prefetch_lines(groups_.data(), std::min(groups_.size() * sizeof(Group) / kCacheLine + 1, kMostLines));
    prefetch_lines(ports_.data(), std::min(ports_.size() * sizeof(PortId) / kCacheLine + 1, kMostLines));
  }

  [[nodiscard]] const RouteTable& routes() const { return *routes_; }
  [[nodiscard]] EdgeId own_edge() const { return own_edge_; }
  [[nodiscard]] HostId host_count() const { return static_cast<HostId>(attachments_.size()); }
  [[nodiscard]] bool is_host(HostId host) const { return host < attachments_.size(); }
  [[nodiscard]] const Attachment& attachment_of(HostId host) const { return attachments_[host]; }
  [[nodiscard]] bool is_here(Attachment attachment) const { return attachment.edge == own_edge_; }
  [[nodiscard]] const std::vector<PortId>& flood_ports() const { return routes_->flood_ports; }

  /// The ports that lead to a host, or just kNoPort. It takes no branch, since up or down is a coin toss.
  [[nodiscard]] std::span<const PortId> ports_to(const Attachment& attachment) const {
    const std::uint32_t far = group_of_edge_[attachment.edge];
    const std::uint32_t near = first_own_group_ + attachment.port;
    const Group& group = groups_[far + (near - far) * static_cast<std::uint32_t>(is_here(attachment))];
    return {&ports_[group.first], group.count};
  }
  /// Whether any host can be reached by several ports.
  [[nodiscard]] bool has_choice() const { return has_choice_; }

 private:
  struct Group {
    std::uint32_t first;
    std::uint32_t count;
  };

  void add_group(std::span<const PortId> ports) {
    groups_.push_back({static_cast<std::uint32_t>(ports_.size()), static_cast<std::uint32_t>(ports.size())});
    ports_.insert(ports_.end(), ports.begin(), ports.end());
  }

  std::span<const Attachment> attachments_;
  std::span<const std::uint32_t> group_of_edge_;
  std::vector<Group> groups_;  // those of the routes, and then one for each port by itself
  std::vector<PortId> ports_;  // of all groups, end to end
  std::uint32_t first_own_group_ = 0;
  std::uint32_t own_edge_;
  PortId own_ports_;
  bool has_choice_ = false;
  std::shared_ptr<const HostDirectory> hosts_;
  std::shared_ptr<const RouteTable> given_;
  std::set<PortId> dead_ports_;
  std::shared_ptr<const RouteTable> routes_;  // without those
};

}  // namespace sluice
