// Arithmetic on an idle fabric with its links at their best: the yardstick for results, and the base of
// default timers.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "testbed/fabric/best_links.hpp"

namespace sluice {

class PathModel {
 public:
  /// Only the events before `until` count.
  explicit PathModel(const Experiment& experiment, Time until = kNever);

  /// For what is over by then, which no later event can have helped. It lasts as long as this one.
  PathModel& before(Time time);

  [[nodiscard]] bool connects(HostId from, HostId to) const;

  [[nodiscard]] bool is_inside(HostId from, HostId to) const { return experiment_.servers.joins(from, to); }

  /// The hosts must be connected or in one server, here and below.
  TransferCost cost(const Job& job, Rank from, Rank to, Bytes size);
  std::size_t switches_between(HostId from, HostId to) {
    return stages_between(experiment_.edges.of(from).edge, experiment_.edges.of(to).edge).size() + 1;
  }
  Time ideal_time(const Job& job);
  Time base_rtt(const Job& job);
  /// The least at which any queue of that lane is drained, when it has its port to itself.
  [[nodiscard]] Rate slowest_rate(Priority lane) const;
  /// Once the switches know their scale.
  JobTimers timers(const Job& job, Time base_rtt);

 private:
  /// One step of a path, over all the links that the shortest paths offer there.
  struct Stage {
    Way::Hop hop;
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

  /// Ways that are equal are one object, which lasts.
  const Way* between_edges(std::uint32_t from_edge, std::uint32_t to_edge);
  const Way* way_between(HostId from, HostId to);

  /// All that a way depends on, of one end: its edge, and its link's rate and delay.
  using Plug = std::tuple<std::uint32_t, Rate, Time>;
  [[nodiscard]] Plug plug_of(HostId host) const {
    return {experiment_.edges.of(host).edge, links_.rate({host, 0}),
            experiment_.topology.link_at({host, 0}).delay};
  }

  struct Answer {
    std::tuple<const NicProfile*, std::uint32_t, const Way*, const Way*, Bytes> question;
    TransferCost cost;
  };

  const Experiment& experiment_;
  BestLinks links_;
  bool all_hash_ = true;                                          // no switch has another balancer
  bool delays_frames_ = false;                                    // by a scripted fault
  std::map<std::ptrdiff_t, std::unique_ptr<PathModel>> earlier_;  // by how many changes they know of
  // Pairs come by the million, but mostly like the one before, and their ways and sizes are few.
  std::optional<std::pair<Plug, Plug>> last_ends_;
  std::pair<const Way*, const Way*> last_ways_{};
  std::vector<Answer> answers_;  // by a hash of the question
  std::set<Way> ways_;
  std::unordered_map<std::uint64_t, const Way*> between_edges_;  // by both
  std::map<std::tuple<const Way*, Rate, Rate, Time>, const Way*> with_host_links_;
  std::map<std::vector<NodeId>, Front> fronts_;
  std::unordered_map<std::uint64_t, std::vector<Stage>> stages_;  // by both edges
};

}  // namespace sluice
