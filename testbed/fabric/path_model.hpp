// Arithmetic on an idle fabric with every link up at its highest rate: the yardstick for results, and the
// base of default timers.
#pragma once

#include <map>
#include <vector>

#include "testbed/fabric/experiment.hpp"

namespace sluice {

class PathModel {
 public:
  explicit PathModel(const Experiment& experiment) : experiment_(experiment) {}

  [[nodiscard]] bool connects(HostId from, HostId to) const;

  /// The hosts must be connected, here and below.
  TransferCost cost(const Job& job, Rank from, Rank to, Bytes size);
  std::size_t switches_between(HostId from, HostId to) { return hops_between(from, to).size() - 1; }
  Time ideal_time(const Job& job);
  Time base_rtt(const Job& job);
  /// Once the switches know their scale.
  JobTimers timers(const Job& job, Time base_rtt);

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

  const std::vector<Stage>& stages_between(std::uint32_t from_edge, std::uint32_t to_edge);
  std::vector<Leg> hops_between(HostId from, HostId to);

  const Experiment& experiment_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<Stage>> stages_;
};

}  // namespace sluice
