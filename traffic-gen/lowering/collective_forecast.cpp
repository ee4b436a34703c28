#include "traffic-gen/lowering/collective_forecast.hpp"

namespace sluice {

CollectiveForecast::CollectiveForecast(const Collective& collective, const CostModel& cost_of,
                                       LinkLoads& job_loads, std::int64_t runs)
    : collective_(collective), cost_of_(cost_of), sending_(collective.ranks().size()) {
  LinkLoads loads(sending_.size());
  for (const auto& plan : collective.plans()) {
    const Plan::MemberCost member_cost = costs_in(*plan);
    plan->for_each_load([&](Member from, Member to, Bytes size, std::int64_t count) {
      const TransferCost cost = member_cost(from, to, size);
      loads.add(static_cast<Rank>(from), static_cast<Rank>(to), cost, count);
      Time& sending = sending_[static_cast<std::size_t>(from)];
      sending = std::max({sending, repeated(cost.at_narrowest, count) + cost.propagation,
                          cost.delivery + cost.acknowledgement});
    });
  }
  for (Rank member = 0; member < sending_.size(); ++member)
    sending_[member] = later(sending_[member], loads.sending(member));
  on_busiest_link_ = loads.bound();
  job_loads.add_group(loads, collective.ranks(), runs);
}

Plan::MemberCost CollectiveForecast::costs_in(const Plan& plan) const {
  return [this, is_exact = plan.has_exact_sizes()](Member from, Member to, Bytes size) {
    const Rank sender = collective_.ranks()[static_cast<std::size_t>(from)];
    const Rank receiver = collective_.ranks()[static_cast<std::size_t>(to)];
    const TransferCost cost = cost_of_(sender, receiver, size);
    // One element more can be quicker, if it is cut into stripes or frames in a better way.
    return is_exact ? cost : least_of(cost, cost_of_(sender, receiver, size + kElementSize));
  };
}

void CollectiveForecast::pass(std::vector<Time>& times) {
  const Time first = std::ranges::min(times);
  for (Time& time : times) time -= first;
  if (times != starts_) {
    starts_ = times;
    ends_.resize(times.size());
    std::ranges::transform(starts_, sending_, ends_.begin(), std::plus{});
    for (const auto& plan : collective_.plans()) {
      times = starts_;
      plan->follow_chains(costs_in(*plan), {times});
      std::ranges::transform(ends_, times, ends_.begin(), later);
    }
  }
  std::ranges::transform(ends_, times.begin(), [first](Time end) { return capped(first + end); });
}

}  // namespace sluice
