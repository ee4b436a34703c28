#pragma once

#include <string>

#include "core/settings.hpp"
#include "traffic-gen/lowering/plan.hpp"
#include "traffic-gen/workload/workload.hpp"

namespace sluice {

/// In the order of Operation.
std::vector<std::string> operation_names();

/// What nccl-tests multiplies size over time by, to get bus bandwidth.
double bus_factor(Operation operation, std::size_t members);

/// How a job's collectives are carried out.
struct CollectiveSettings {
  enum class Method { kRing, kTree, kHalvingDoubling, kHierarchical };

  Method algorithm = Method::kRing;
  std::optional<std::int64_t> group;
  Bytes chunk = 512 * kKiB;
  std::int64_t pipeline = 8;
  std::optional<std::int64_t> channels;
  std::int64_t peers = 128;

  /// Only the keys that bear on the operation, if one is given.
  void declare(Settings& settings, std::optional<Operation> only);
};

/// The ranks that take part in some collectives.
struct RankGroup {
  std::vector<Rank> ranks;  ///< by member; at least two
  // Each so many members in a row share a server, or a leaf.
  std::int64_t per_server = 1;
  std::int64_t per_leaf = 1;

  [[nodiscard]] std::int64_t channels(const CollectiveSettings& settings) const {
    return settings.channels.value_or(per_server);
  }
};

struct CollectiveCall {
  Operation operation = Operation::kAllReduce;
  Bytes size = 0;  ///< of the whole buffer, as nccl-tests counts it; rounded up to whole elements
  Member root = 0;
  std::vector<double> popularity{};  ///< by member, for an all-to-all that is not even
};

/// One collective among one group, on all its channels.
class Collective {
 public:
  /// The group must outlive it. Throws SettingError.
  Collective(CollectiveCall call, const RankGroup& group, const CollectiveSettings& settings);

  [[nodiscard]] const CollectiveCall& call() const { return call_; }
  /// The schedule refers to this collective.
  [[nodiscard]] std::unique_ptr<Schedule> schedule(Member member, std::uint32_t first_channel,
                                                   std::int64_t first_tag) const;
  [[nodiscard]] std::int64_t tags() const { return tags_; }
  [[nodiscard]] Bytes total_bytes() const { return total_bytes_; }
  [[nodiscard]] std::int64_t messages() const;
  void for_each_pair(const PairVisitor& visit) const;
  /// By member.
  [[nodiscard]] const std::vector<Rank>& ranks() const { return group_.ranks; }
  /// By channel.
  [[nodiscard]] const std::vector<std::unique_ptr<Plan>>& plans() const { return plans_; }

 private:
  [[nodiscard]] Rank rank_of(Member member) const { return group_.ranks[static_cast<std::size_t>(member)]; }
  [[nodiscard]] Extent buffer() const { return {0, divide_up(call_.size, kElementSize)}; }
  [[nodiscard]] std::unique_ptr<Plan> plan(const Task& task, const CollectiveSettings& settings) const;
  [[nodiscard]] std::vector<Extent> shares() const;
  [[nodiscard]] std::vector<WeightRun> result_at(Member member) const;

  CollectiveCall call_;
  const RankGroup& group_;
  std::vector<std::unique_ptr<Plan>> plans_;
  std::int64_t tags_ = 0;
  Bytes total_bytes_ = 0;
};

}  // namespace sluice
