#include "traffic-gen/lowering/textbook.hpp"

#include <numeric>

namespace sluice {
namespace {

/// What each member gets from every other in an all-to-all.
std::vector<Extent> shares_of(const CollectiveCall& call, std::int64_t members) {
  std::vector<Extent> shares;
  if (call.popularity.empty()) {
    for (Member member = 0; member < members; ++member) shares.push_back(call.buffer().part(member, members));
    return shares;
  }
  const double total = std::accumulate(call.popularity.begin(), call.popularity.end(), 0.0);
  double so_far = 0;
  std::int64_t first = 0;
  for (const double popularity : call.popularity) {
    so_far += popularity;
    const auto end = static_cast<std::int64_t>(so_far / total * static_cast<double>(call.buffer().count));
    shares.push_back({first, end - first});
    first = end;
  }
  return shares;
}

}  // namespace

void TextbookLowering::declare(Settings& settings, std::optional<Operation> only) {
  if (!only || only == Operation::kAllReduce) {
    settings.add("algorithm", algorithm_, Chosen<AllReduceKind>::Choices{},
                 "Of an all-reduce." + Registry<AllReduceKind>::summaries());
    settings
        .add_automatic("group", group_, kind::Integer{1, 1 << 20},
                       "Neighbouring ranks that reduce among themselves first. auto is those in a server, or "
                       "else on a leaf.")
        .only_if("algorithm is hierarchical", [this] { return algorithm_->has_groups; });
  }
  if (only != Operation::kSendReceive && only != Operation::kAllToAll) {
    settings.add("chunk", chunk_, kind::Size{kKiB, kTiB}, "The largest piece that goes as one message.");
    settings.add("pipeline", pipeline_, kind::Integer{1, 1024},
                 "The most pieces that a rank of a ring works on at once; trees and chains scale with it. "
                 "Pieces are not cut below 32KiB to reach it.");
  }
  if (!only || only == Operation::kAllToAll)
    settings.add("peers", peers_, kind::Integer{1, 1 << 20},
                 "With how many ranks one exchanges at once in an all-to-all.");
  settings.add_automatic("channels", channels_, kind::Integer{1, 64},
                         "Parts of the buffer, of 32KiB or more, that go side by side on queue pairs of "
                         "their own. auto is the ranks in a server.");
}

std::vector<std::unique_ptr<Plan>> TextbookLowering::lower(const CollectiveCall& call,
                                                           const RankGroup& group) const {
  const std::int64_t members = std::ssize(group.ranks);
  const Bytes divisible = call.size / (call.operation == Operation::kAllToAll ? members : 1);
  const std::int64_t count = std::clamp<std::int64_t>(divisible / Task::kSmallestSlice, 1, channels(group));
  const std::int64_t per_group = group_.value_or(group.per_server > 1 ? group.per_server : group.per_leaf);
  std::vector<std::unique_ptr<Plan>> plans;
  for (std::int64_t channel = 0; channel < count; ++channel)
    plans.push_back(plan({call.operation, members, call.buffer(), call.root, channel, count, chunk_,
                          pipeline_, group.per_server, per_group},
                         call));
  return plans;
}

std::unique_ptr<Plan> TextbookLowering::plan(const Task& task, const CollectiveCall& call) const {
  switch (task.operation) {
    case Operation::kAllReduce:
      return algorithm_->plan(task);
    case Operation::kAllToAll:
      return plan_all_to_all(task, shares_of(call, task.members), peers_);
    case Operation::kSendReceive:
      return plan_send_receive(task);
    case Operation::kBroadcast:
    case Operation::kReduce:
      return plan_chain(task);
    case Operation::kReduceScatter:
    case Operation::kAllGather:
      break;
  }
  return plan_ring(task);
}

}  // namespace sluice
