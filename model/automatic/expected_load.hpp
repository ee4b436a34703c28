// What the jobs will ask of each link, worked out before the run. Planes are alike, so the first stands for
// all.
#pragma once

#include <set>

#include "model/path_stages.hpp"

namespace sluice {

/// Of the flows of one priority that may cross some place.
struct Demand {
  double flows = 0;  ///< one that is sprayed counts once for each way
  double bytes = 0;
  double offered_bps = 0;  ///< if each sender shared its link among its peers
  Time longest_rtt{};
  Bytes largest_frame = 0;
  std::array<double, kMarkings> wanting{};  ///< by Marking: about how many bytes want it
  bool is_trimmable = false;

  Demand& operator+=(const Demand& more);
  void want(std::optional<Marking> marking, double weight);
  /// The one that most bytes want, if any heed marks.
  [[nodiscard]] std::optional<Marking> marking() const;
};

/// Of the jobs of one priority.
struct LaneLoad {
  std::vector<Demand> by_port;                  ///< by Topology::index_of()
  std::set<std::pair<StageId, StageId>> steps;  ///< some flow goes from the first straight to the second
  std::set<std::pair<std::uint32_t, std::uint32_t>> edge_pairs;
};

class ExpectedLoad {
 public:
  ExpectedLoad(const Experiment& experiment, PathStages& stages);

  /// Returns the longest round trip of its flows; 0 if none crosses the fabric.
  Time add(const Job& job);

  [[nodiscard]] const std::map<Priority, LaneLoad>& lanes() const { return lanes_; }

  /// Its cables, rates and width. If its links differ, those are the worst.
  const PathSpan& span_of(StageId stage);
  [[nodiscard]] StageId uplink(HostId host) const { return stages_.of_port({host, 0}); }
  [[nodiscard]] StageId downlink(HostId host) const {
    return stages_.of_port(experiment_.topology.peer_of({host, 0}));
  }

 private:
  struct Route;
  class JobFlows;

  const Experiment& experiment_;
  PathStages& stages_;
  bool switches_spray_;
  std::deque<std::optional<PathSpan>> spans_;  // by stage
  std::map<Priority, LaneLoad> lanes_;
};

}  // namespace sluice
