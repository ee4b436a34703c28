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
                  std::shared_ptr<const RouteTable> routes)
      : attachments_(*hosts), own_edge_(own_edge), hosts_(std::move(hosts)) {
    reroute(std::move(routes));
  }

  void reroute(std::shared_ptr<const RouteTable> routes) {
    given_ = std::move(routes);
    routes_ = dead_ports_.empty() ? given_ : std::make_shared<const RouteTable>(given_->without(dead_ports_));
    group_of_edge_ = routes_->group_of_edge;
    groups_.clear();
    group_starts_ = {0};
    for (const std::vector<PortId>& group : routes_->groups) {
      groups_.insert(groups_.end(), group.begin(), group.end());
      group_starts_.push_back(static_cast<std::uint32_t>(groups_.size()));
    }
  }

  void set_link(PortId port, bool is_up) {
    if (is_up ? dead_ports_.erase(port) > 0 : dead_ports_.insert(port).second) reroute(given_);
  }

  void prefetch() const {
    constexpr std::size_t kMostLines = 16;
    if (group_of_edge_.size_bytes() <= kMostLines * kCacheLine)
      prefetch_lines(group_of_edge_.data(), group_of_edge_.size_bytes() / kCacheLine + 1);
    prefetch_lines(groups_.data(), std::min(groups_.size() * sizeof(PortId) / kCacheLine + 1, kMostLines));
    __builtin_prefetch(group_starts_.data());
  }

  [[nodiscard]] const RouteTable& routes() const { return *routes_; }
  [[nodiscard]] EdgeId own_edge() const { return own_edge_; }
  [[nodiscard]] HostId host_count() const { return static_cast<HostId>(attachments_.size()); }
  [[nodiscard]] bool is_host(HostId host) const { return host < attachments_.size(); }
  [[nodiscard]] Attachment attachment_of(HostId host) const { return attachments_[host]; }
  [[nodiscard]] bool is_here(Attachment attachment) const { return attachment.edge == own_edge_; }
  [[nodiscard]] const std::vector<PortId>& flood_ports() const { return routes_->flood_ports; }

  [[nodiscard]] std::span<const PortId> ports_towards(std::uint32_t edge) const {
    const std::uint32_t* const start = &group_starts_[group_of_edge_[edge]];
    return {groups_.data() + start[0], start[1] - start[0]};
  }

 private:
  std::span<const Attachment> attachments_;
  std::span<const std::uint32_t> group_of_edge_;
  std::vector<std::uint32_t> group_starts_;
  std::vector<PortId> groups_;  // end to end
  std::uint32_t own_edge_;
  std::shared_ptr<const HostDirectory> hosts_;
  std::shared_ptr<const RouteTable> given_;
  std::set<PortId> dead_ports_;
  std::shared_ptr<const RouteTable> routes_;  // without those
};

}  // namespace sluice
