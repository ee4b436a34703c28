#pragma once

#include "traffic-gen/lowering/collective.hpp"

namespace sluice {

/// How soon the members of one collective can end, given when each of them starts.
class CollectiveForecast {
 public:
  /// Both must outlive it. It adds the messages of so many runs to `job_loads`, which are by rank.
  CollectiveForecast(const Collective& collective, const CostModel& cost_of, LinkLoads& job_loads,
                     std::int64_t runs);

  /// From the first member's start until the last has ended.
  [[nodiscard]] Time on_busiest_link() const { return on_busiest_link_; }
  /// From a member's own start until all that it sends is acknowledged.
  [[nodiscard]] Time sending(std::size_t member) const { return sending_[member]; }
  /// Turns each member's start into its end.
  void pass(std::vector<Time>& times);

 private:
  [[nodiscard]] Plan::MemberCost costs_in(const Plan& plan) const;

  const Collective& collective_;
  const CostModel& cost_of_;
  std::vector<Time> sending_;
  Time on_busiest_link_{};
  // The last answer, counted from the first start. Most runs of a collective begin alike.
  std::vector<Time> starts_;
  std::vector<Time> ends_;
};

}  // namespace sluice
