// A rehearsal finds how long a Bulk takes by itself, when only its hosts' own links can hold it up. It runs
// the real schedule, message by message, until the pace is clear.
#pragma once

#include "engine/flow/collectives/bulk.hpp"
#include "engine/flow/trials/stopwatch.hpp"

namespace sluice::flow {

class Rehearsals {
 public:
  /// All three must outlive it.
  Rehearsals(const Experiment& experiment, const Bundles& bundles, Paces& paces);

  /// `at_hosts` is what the busiest host's link needs for it. Throws Refusal.
  Timing of(const Bulk& bulk, const Loads& loads, double at_hosts);

 private:
  using Roles = std::vector<std::pair<Rank, std::unique_ptr<Schedule>>>;

  [[nodiscard]] std::uint64_t shape_of(const Bulk& bulk, const Loads& loads, double at_hosts) const;
  Timing of_message(const Bulk& bulk, const Loads& loads);
  Timing of_collective(const Bulk& bulk, const Loads& loads);
  Timing of_part(const Bulk& bulk, const Collective& collective, Loads loads);
  /// The roles send `part` of the loads, and it runs `share` of that. Each message stands for so many copies.
  Timing run(std::uint32_t job, Roles roles, const Loads& loads, double part, double share,
             std::int64_t copies);

  const Experiment& experiment_;
  Router at_best_;
  Paces& paces_;
  std::unordered_map<std::uint64_t, Timing> known_;  // by shape
};

}  // namespace sluice::flow
