#include "traffic-gen/lowering/collective.hpp"

#include <fmt/format.h>

#include <numeric>

namespace sluice {
namespace {

std::vector<std::unique_ptr<Plan>> plans_for(const CollectiveCall& call, const RankGroup& group,
                                             const Lowering& lowering) {
  if (!call.takes) return lowering.lower(call, group);
  std::vector<std::unique_ptr<Plan>> plans;
  plans.push_back(plan_timed(std::ssize(group.ranks), *call.takes));
  return plans;
}

}  // namespace

std::vector<std::string> operation_names() {
  return {"all-reduce", "reduce-scatter", "all-gather", "broadcast", "reduce", "send-receive", "all-to-all"};
}

double bus_factor(Operation operation, std::size_t members) {
  if (operation == Operation::kBroadcast || operation == Operation::kReduce ||
      operation == Operation::kSendReceive)
    return 1;
  return (operation == Operation::kAllReduce ? 2 : 1) * static_cast<double>(members - 1) /
         static_cast<double>(members);
}

std::vector<Extent> CollectiveCall::shares(std::int64_t members) const {
  std::vector<Extent> all;
  if (popularity.empty()) {
    for (Member member = 0; member < members; ++member) all.push_back(buffer().part(member, members));
    return all;
  }
  const double total = std::accumulate(popularity.begin(), popularity.end(), 0.0);
  double so_far = 0;
  std::int64_t first = 0;
  for (const double each : popularity) {
    so_far += each;
    const auto end = static_cast<std::int64_t>(so_far / total * static_cast<double>(buffer().count));
    all.push_back({first, end - first});
    first = end;
  }
  return all;
}

Collective::Collective(const CollectiveCall& call, const RankGroup& group, const Lowering& lowering)
    : Collective(plans_for(call, group, lowering), call, group, lowering) {}

Collective::Collective(std::vector<std::unique_ptr<Plan>> plans, CollectiveCall call, const RankGroup& group,
                       const Lowering& lowering)
    : call_(std::move(call)),
      group_(group),
      plans_(std::move(plans)),
      qps_per_channel_(lowering.qps_per_channel()) {
  for (const auto& plan : plans_) {
    tags_ = std::max(tags_, plan->tags());
    total_bytes_ += plan->total_bytes();
  }
}

std::optional<Collective> Collective::among(const RankGroup& few, const Lowering& lowering) const {
  std::vector<std::unique_ptr<Plan>> plans = lowering.lower_among(few, call_, group_);
  if (plans.empty()) return std::nullopt;
  return Collective(std::move(plans), call_, few, lowering);
}

Time Collective::fill_time(const CostModel& cost_of) const {
  return plans_.front()->fill_time(
      [&](Member from, Member to, Bytes size) { return cost_of(rank_of(from), rank_of(to), size); });
}

std::unique_ptr<Schedule> Collective::schedule(Member member, std::uint32_t first_channel,
                                               std::int64_t first_tag) const {
  const auto on_channel = [=, this](std::int64_t channel) {
    return plans_[static_cast<std::size_t>(channel)]->schedule(
        {group_.ranks, member, first_channel + channel_of(static_cast<std::size_t>(channel)), first_tag});
  };
  std::unique_ptr<Schedule> whole = plans_.size() == 1
                                        ? on_channel(0)
                                        : write_steps(std::ssize(plans_), Schedule::kAllAtOnce,
                                                      [on_channel](std::int64_t channel, StepWriter& steps) {
                                                        steps.nest(on_channel(channel));
                                                      });
  if (!call_.takes) whole->expected_result = [this, member] { return result_at(member); };
  return whole;
}

/// From the operation's definition, whatever the algorithm. Exchanges are checked message by message.
std::vector<WeightRun> Collective::result_at(Member member) const {
  const std::int64_t members = std::ssize(group_.ranks);
  std::uint32_t sum = 0;
  for (const Rank rank : group_.ranks) sum += input_weight(rank);
  const Operation operation = call_.operation;
  if (operation == Operation::kAllReduce || (operation == Operation::kReduce && member == call_.root))
    return {call_.buffer().holding(sum)};
  if (operation == Operation::kReduceScatter) return {call_.buffer().part(member, members).holding(sum)};
  if (operation == Operation::kBroadcast) return {call_.buffer().holding(input_weight(rank_of(call_.root)))};
  std::vector<WeightRun> gathered;
  for (Member owner = 0; owner < members && operation == Operation::kAllGather; ++owner)
    gathered.push_back(call_.buffer().part(owner, members).holding(input_weight(rank_of(owner))));
  return gathered;
}

std::int64_t Collective::messages() const {
  std::int64_t total = 0;
  for (const auto& each : plans_) total += each->messages();
  return total;
}

void Collective::for_each_pair(const PairVisitor& visit) const {
  for (const auto& each : plans_)
    each->for_each_load(
        [&](Member from, Member to, Bytes, std::int64_t) { visit(rank_of(from), rank_of(to)); });
}

}  // namespace sluice
