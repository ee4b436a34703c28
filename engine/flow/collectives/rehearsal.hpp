// A rehearsal finds how long a Bulk takes by itself, when only its hosts' own links can hold it up. It runs
// the real schedule, message by message, until the pace is clear.
#pragma once

#include "engine/flow/collectives/bulk.hpp"
#include "engine/flow/collectives/mirror.hpp"
#include "engine/flow/trials/stopwatch.hpp"

namespace sluice::flow {

class Rehearsals {
 public:
  /// All three must outlive it.
  Rehearsals(const Experiment& experiment, const Bundles& bundles, Paces& paces);

  /// `at_hosts` is what the busiest host's link needs for it. Throws Refusal.
  Timing of(const Bulk& bulk, const Loads& loads, double at_hosts);

 private:
  struct Roles {
    std::vector<std::pair<Rank, std::unique_ptr<Schedule>>> schedules;
    std::int64_t copies = 1;         // each message stands for so many
    const Mirror* mirror = nullptr;  // if the other ranks are left out
  };

  [[nodiscard]] std::uint64_t shape_of(const Bulk& bulk, const Loads& loads, double at_hosts) const;
  Timing of_message(const Bulk& bulk, const Loads& loads);
  Timing of_collective(const Bulk& bulk, const Loads& loads);
  Timing of_all_to_all(const Bulk& bulk);
  Timing of_part(const Bulk& bulk, const Collective& collective, Loads loads, const Mirror* mirror = nullptr);
  /// The roles send `part` of the loads, and it runs `share` of that.
  Timing run(std::uint32_t job, Roles roles, const Loads& loads, double part, double share);

  const Experiment& experiment_;
  Router at_best_;
  Paces& paces_;
  std::unordered_map<std::uint64_t, Timing> known_;  // by shape
};

}  // namespace sluice::flow
