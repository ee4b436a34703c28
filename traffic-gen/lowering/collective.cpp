#include "traffic-gen/lowering/collective.hpp"

#include <fmt/format.h>

#include <numeric>

#include "core/error.hpp"

namespace sluice {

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

void CollectiveSettings::declare(Settings& settings, std::optional<Operation> only) {
  if (!only || only == Operation::kAllReduce) {
    settings.add("algorithm", algorithm,
                 kind::Choice<Method>{"ring", "tree", "halving-doubling", "hierarchical"},
                 "Of an all-reduce. The tree is a double binary one.");
    settings
        .add_automatic("group", group, kind::Integer{1, 1 << 20},
                       "Neighbouring ranks that reduce among themselves first. auto is those in a server, or "
                       "else on a leaf.")
        .only_if("algorithm is hierarchical", [this] { return algorithm == Method::kHierarchical; });
  }
  if (only != Operation::kSendReceive && only != Operation::kAllToAll) {
    settings.add("chunk", chunk, kind::Size{kKiB, kTiB}, "The largest piece that goes as one message.");
    settings.add("pipeline", pipeline, kind::Integer{1, 1024},
                 "The most pieces that a rank of a ring works on at once; trees and chains scale with it. "
                 "Pieces are not cut below 32KiB to reach it.");
  }
  if (!only || only == Operation::kAllToAll)
    settings.add("peers", peers, kind::Integer{1, 1 << 20},
                 "With how many ranks one exchanges at once in an all-to-all.");
  settings.add_automatic("channels", channels, kind::Integer{1, 64},
                         "Parts of the buffer, of 32KiB or more, that go side by side on queue pairs of "
                         "their own. auto is the ranks in a server.");
}

Collective::Collective(CollectiveCall call, const RankGroup& group, const CollectiveSettings& settings)
    : call_(std::move(call)), group_(group) {
  const std::int64_t members = std::ssize(group.ranks);
  const Bytes divisible = call_.size / (call_.operation == Operation::kAllToAll ? members : 1);
  const std::int64_t channels =
      std::clamp<std::int64_t>(divisible / Task::kSmallestSlice, 1, group.channels(settings));
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    plans_.push_back(plan({call_.operation, members, buffer(), call_.root, channel, channels, settings.chunk,
                           settings.pipeline, group.per_server},
                          settings));
    tags_ = std::max(tags_, plans_.back()->tags());
    total_bytes_ += plans_.back()->total_bytes();
  }
}

std::unique_ptr<Plan> Collective::plan(const Task& task, const CollectiveSettings& settings) const {
  using Method = CollectiveSettings::Method;
  const Operation operation = task.operation;
  if (operation == Operation::kAllToAll) return plan_all_to_all(task, shares(), settings.peers);
  if (operation == Operation::kSendReceive) return plan_send_receive(task);
  if (operation == Operation::kBroadcast || operation == Operation::kReduce) return plan_chain(task);
  if (operation != Operation::kAllReduce || settings.algorithm == Method::kRing) return plan_ring(task);
  if (settings.algorithm == Method::kTree) return plan_double_tree(task);
  if (settings.algorithm == Method::kHalvingDoubling) return plan_halving_doubling(task);
  const std::int64_t group_size =
      settings.group.value_or(group_.per_server > 1 ? group_.per_server : group_.per_leaf);
  if (task.members % group_size != 0)
    throw SettingError("group",
                       fmt::format("{} ranks do not make whole groups of {}", task.members, group_size));
  return plan_hierarchical(task, group_size);
}

std::vector<Extent> Collective::shares() const {
  std::vector<Extent> shares;
  const std::int64_t members = std::ssize(group_.ranks);
  if (call_.popularity.empty()) {
    for (Member member = 0; member < members; ++member) shares.push_back(buffer().part(member, members));
    return shares;
  }
  const double total = std::accumulate(call_.popularity.begin(), call_.popularity.end(), 0.0);
  double so_far = 0;
  std::int64_t first = 0;
  for (const double popularity : call_.popularity) {
    so_far += popularity;
    const auto end = static_cast<std::int64_t>(so_far / total * static_cast<double>(buffer().count));
    shares.push_back({first, end - first});
    first = end;
  }
  return shares;
}

std::unique_ptr<Schedule> Collective::schedule(Member member, std::uint32_t first_channel,
                                               std::int64_t first_tag) const {
  const auto on_channel = [=, this](std::int64_t channel) {
    return plans_[static_cast<std::size_t>(channel)]->schedule(
        {group_.ranks, member, first_channel + static_cast<std::uint32_t>(channel), first_tag});
  };
  std::unique_ptr<Schedule> whole = plans_.size() == 1
                                        ? on_channel(0)
                                        : write_steps(std::ssize(plans_), Schedule::kAllAtOnce,
                                                      [on_channel](std::int64_t channel, StepWriter& steps) {
                                                        steps.nest(on_channel(channel));
                                                      });
  whole->expected_result = [this, member] { return result_at(member); };
  return whole;
}

/// From the operation's definition, whatever the algorithm. Exchanges are checked message by message.
std::vector<WeightRun> Collective::result_at(Member member) const {
  const std::int64_t members = std::ssize(group_.ranks);
  std::uint32_t sum = 0;
  for (const Rank rank : group_.ranks) sum += input_weight(rank);
  const Operation operation = call_.operation;
  if (operation == Operation::kAllReduce || (operation == Operation::kReduce && member == call_.root))
    return {buffer().holding(sum)};
  if (operation == Operation::kReduceScatter) return {buffer().part(member, members).holding(sum)};
  if (operation == Operation::kBroadcast) return {buffer().holding(input_weight(rank_of(call_.root)))};
  std::vector<WeightRun> gathered;
  for (Member owner = 0; owner < members && operation == Operation::kAllGather; ++owner)
    gathered.push_back(buffer().part(owner, members).holding(input_weight(rank_of(owner))));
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
