#pragma once

#include <unordered_map>

#include "model/experiment.hpp"
#include "model/ideal/way.hpp"

namespace sluice {

/// The links of the first plane, each at the best that any of its copies is before some time.
class BestLinks {
 public:
  BestLinks(const Experiment& experiment, Time until);

  [[nodiscard]] Rate rate(LinkEnd end) const;
  /// From a frame's last bit leaving `from` until the node at the other end can send it on.
  [[nodiscard]] Time delay(LinkEnd from) const;

  /// Whether frames may leave the routes that the first plane starts with.
  [[nodiscard]] bool has_detours() const { return has_detours_; }
  /// The times of the events that made a difference, in order.
  [[nodiscard]] const std::vector<Time>& changes() const { return changes_; }

  /// Between two switches that are connected, over any links at all.
  [[nodiscard]] Way any_way(NodeId from, NodeId to) const;
  /// The same without a search, if all links between switches are alike and no route is pinned. No way then
  /// has fewer hops than the routed ones.
  [[nodiscard]] std::optional<Way> even_way(NodeId from, NodeId to, std::size_t hops) const;

 private:
  struct Search {
    std::vector<LinkEnd> path;  // from its end
    double least_cut_bps;
  };
  /// Grows a tree from `from` until it holds `to`. `extend` scores a path, given its last link and the score
  /// without that; the lowest comes next.
  template <class Extend>
  Search search(NodeId from, NodeId to, Extend extend) const;
  template <class Visitor>
  void for_each_fabric_port(NodeId node, Visitor visit) const;
  [[nodiscard]] double fabric_bps(NodeId node) const;
  void find_even_hop();

  const Experiment& experiment_;
  const Topology& topology_;
  std::unordered_map<LinkId, Rate> raised_;
  std::vector<Time> latencies_;  // by switch of the first plane
  std::vector<Time> changes_;
  bool has_detours_;
  std::optional<std::pair<Rate, Time>> even_hop_;
};

}  // namespace sluice
