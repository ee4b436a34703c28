// Which ports a queue pair's frames leave by, under the same routes and hashes as in the packet engine.
#pragma once

#include <tsl/robin_map.h>

#include <boost/container/small_vector.hpp>

#include "engine/flow/routing/balancer_probe.hpp"
#include "model/experiment.hpp"

namespace sluice::flow {

/// From Topology::index_of().
using PortIndex = std::uint32_t;

inline Time picoseconds(double count) { return scaled(Time{1}, std::ceil(count)); }
inline double picoseconds_in(Time time) { return static_cast<double>(time.count()); }
/// Rates in the flow engine are in bytes on the wire for each picosecond. They are rounded as those of
/// packets are.
inline double speed_of(Rate rate) { return static_cast<double>(kMiB) / picoseconds_in(rate.time_for(kMiB)); }

/// Between the NICs of two of a job's ranks.
struct QueuePair {
  Rank from;
  Rank to;
  std::uint32_t channel;

  auto operator<=>(const QueuePair&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

struct Path {  // NOLINT(bugprone-exception-escape): moving a small_vector allocates nothing
  struct Hop {
    PortIndex port;
    float share;  ///< of the frames

    bool operator==(const Hop&) const = default;
  };

  boost::container::small_vector<Hop, 6> hops;  ///< those nearer the sender first
  double delay = 0;                             ///< in picoseconds, on average
  double byte_time = 0;                         ///< likewise, to store and forward a byte over every hop
  double slowest_byte_time = 0;
  bool is_spread = false;
  bool is_broken = false;  ///< some of its frames meet a dead link, or find no route
};

/// Sets of ports that every sprayed flow loads alike. The first of each stands for them all.
struct Bundles {
  std::vector<PortIndex> first;      ///< by port; empty if there are none
  std::vector<std::uint32_t> width;  ///< by the first

  [[nodiscard]] PortIndex first_of(PortIndex port) const { return first.empty() ? port : first[port]; }
  [[nodiscard]] std::uint32_t width_of(PortIndex port) const { return first.empty() ? 1 : width[port]; }
};

class Router {
 public:
  enum class Links { kAsPlanned, kAtBest };
  /// kAnyAnswer goes back by every way that there is.
  enum class Frames { kData, kAcks, kCnps, kAnyAnswer };

  /// Its paths have only the first port of each bundle. Both must outlive it.
  Router(const Experiment& experiment, const Bundles& bundles, Links links = Links::kAsPlanned);

  /// Of the links or the routes.
  [[nodiscard]] Time next_change() const;
  void advance(Time now);
  /// It rises with each change.
  [[nodiscard]] std::uint32_t epoch() const { return epoch_; }
  /// What the changes so far have left, for a run that begins now.
  [[nodiscard]] std::vector<LinkEvent> standing_events() const;
  [[nodiscard]] const std::shared_ptr<const Routes>& standing_routes() const {
    return changes_[current_].routes;
  }
  [[nodiscard]] const std::vector<RouteChange>& route_changes() const { return changes_; }

  [[nodiscard]] Rate rate(PortIndex port) const { return rates_[port / 2]; }
  [[nodiscard]] bool is_down(PortIndex port) const { return is_down_[port / 2]; }
  [[nodiscard]] const Bundles& bundles() const { return bundles_; }
  std::uint64_t hash_salt(NodeId node);

  /// Throws Refusal.
  Path path(const Job& job, QueuePair pair, Frames frames);

 private:
  /// How one flow's frames choose among equal ports.
  struct Steering {
    const NicProfile& nic;
    bool sprays;
    bool sees_far;  // it shuns a slow link that is some hops away
    RoceRoute route;
    Priority lane;
    HostId to;
    std::uint32_t source_edge = 0;
    std::uint32_t digits = 0;  // of a source route
    std::optional<RoceRoute::Prefix> headers{};
  };
  using Front = boost::container::small_vector<std::pair<NodeId, double>, 4>;

  void add_hop(Path& path, LinkEnd end, double share) const;
  void add_middle(Path& path, Steering& steering, std::uint32_t to_edge, double share);
  /// False if a hash had a say.
  bool walk(Path& path, Steering& steering, std::uint32_t to_edge);
  [[nodiscard]] const RouteTable& table_at(NodeId node, const Steering& steering) const;
  PortId pick(NodeId node, std::span<const PortId> ports, Steering& steering, std::uint32_t to_edge);
  std::vector<double> shares_at(NodeId node, const Steering& steering, std::uint32_t to_edge);
  double capacity_from(NodeId node, const Steering& steering, std::uint32_t to_edge);

  const Experiment& experiment_;
  const Topology& topology_;
  const Bundles& bundles_;
  std::span<const LinkEvent> events_;  // still to come
  std::vector<RouteChange> changes_;
  std::size_t current_ = 0;  // in changes_
  std::uint32_t epoch_ = 1;
  std::vector<Rate> rates_;  // by link
  std::vector<bool> is_down_;
  bool is_uniform_;  // ports side by side always have one rate
  tsl::robin_map<std::uint64_t, std::uint64_t, MixedHash> salts_;
  std::map<NodeId, BalancerProbe> probes_;
  // Until the next change, by the two edges.
  std::array<tsl::robin_map<std::uint64_t, Path, MixedHash>, 4> sprayed_;
  tsl::robin_map<std::uint64_t, double, MixedHash> capacities_;
};

/// There are none if a link changes, or if any flow keeps to one path.
Bundles find_bundles(const Experiment& experiment);

}  // namespace sluice::flow
