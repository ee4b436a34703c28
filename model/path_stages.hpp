#pragma once

#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "model/experiment.hpp"

namespace sluice {

using StageId = std::uint32_t;

/// The paths of the intact fabric, as stages: all the ports that a flow may leave by at one step of its way.
/// Most pairs of hosts share their stages with many others.
class PathStages {
 public:
  explicit PathStages(const Experiment& experiment) : experiment_(experiment) {}

  /// From one edge switch to another, which it must reach.
  const std::vector<StageId>& between(std::uint32_t from_edge, std::uint32_t to_edge);
  /// Of one port alone, such as either end of a host's cable.
  StageId of_port(LinkEnd end);

  [[nodiscard]] const std::vector<LinkEnd>& ports(StageId stage) const { return stages_[stage]; }
  /// Of those that were asked for so far.
  [[nodiscard]] StageId count() const { return static_cast<StageId>(stages_.size()); }

 private:
  /// The switches that the shortest paths have reached after some hops.
  struct Front;
  struct Advance {
    StageId stage;
    Front* next;
  };
  struct Front {
    std::vector<NodeId> switches;
    // By the group of ports that each switch takes.
    std::map<std::vector<std::uint32_t>, Advance> by_groups{};
    std::map<std::uint32_t, Advance> by_edge{};  // for a wide one, which saves looking those up
  };

  Front* front_of(const std::vector<NodeId>& switches) {
    return &fronts_.try_emplace(switches, Front{switches}).first->second;
  }
  Advance advance(Front& front, std::uint32_t to_edge);

  const Experiment& experiment_;
  std::deque<std::vector<LinkEnd>> stages_;
  std::map<std::vector<NodeId>, Front> fronts_;
  std::unordered_map<std::uint64_t, std::vector<StageId>> by_edges_;
  std::vector<StageId> by_port_;  // by Topology::index_of(), once any is asked for
};

}  // namespace sluice
