// Arithmetic on an idle fabric with every link up at its highest rate: the yardstick for results.
#pragma once

#include <map>
#include <vector>

#include "testbed/fabric/experiment.hpp"

namespace sluice {

class PathModel {
 public:
  explicit PathModel(const Experiment& experiment) : experiment_(experiment) {}

  [[nodiscard]] bool connects(HostId from, HostId to) const;

  [[nodiscard]] bool is_inside(HostId from, HostId to) const { return experiment_.servers.joins(from, to); }

  /// The hosts must be connected or in one server, here and below.
  TransferCost cost(const Job& job, Rank from, Rank to, Bytes size);
  std::size_t switches_between(HostId from, HostId to) {
    return stages_between(experiment_.edges.of(from).edge, experiment_.edges.of(to).edge).size() + 1;
  }
  Time ideal_time(const Job& job);

 private:
  /// One step of a path, over all the links that the shortest paths offer there.
  struct Stage {
    Rate fastest;
    std::int64_t total_bps;
    Time delay;
  };

  struct Leg {
    Rate rate;
    Time delay;
  };

  /// The switches that the shortest paths have reached after some hops. Most pairs of edges share theirs with
  /// many others.
  struct Front;
  struct Advance {
    Stage stage;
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
  const std::vector<Stage>& stages_between(std::uint32_t from_edge, std::uint32_t to_edge);
  std::vector<Leg> hops_between(HostId from, HostId to);
  TransferCost cost_in_fabric(const NicSettings& nic, HostId from, HostId to, Bytes size);

  /// All that a cost depends on, of one end.
  using Plug = std::tuple<std::uint32_t, Rate, Time>;
  [[nodiscard]] Plug plug_of(HostId host) const {
    return {experiment_.edges.of(host).edge, experiment_.top_rate({host, 0}),
            experiment_.topology.link_at({host, 0}).delay};
  }

  const Experiment& experiment_;
  // Pairs come by the million, but mostly like the one before.
  std::optional<std::tuple<const NicSettings*, Plug, Plug, Bytes>> last_question_;
  TransferCost last_answer_{};
  std::map<std::vector<NodeId>, Front> fronts_;
  std::unordered_map<std::uint64_t, std::vector<Stage>> stages_;  // by both edges
};

}  // namespace sluice
