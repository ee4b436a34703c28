#pragma once

#include <string>

#include "traffic-gen/lowering/plan.hpp"
#include "traffic-gen/workload/workload.hpp"

namespace sluice {

/// In the order of Operation.
std::vector<std::string> operation_names();

/// What nccl-tests multiplies size over time by, to get bus bandwidth.
double bus_factor(Operation operation, std::size_t members);

/// The ranks that take part in some collectives.
struct RankGroup {
  std::vector<Rank> ranks;  ///< by member; at least two
  // Each so many members in a row share a server, or a leaf.
  std::int64_t per_server = 1;
  std::int64_t per_leaf = 1;
};

struct CollectiveCall {
  Operation operation = Operation::kAllReduce;
  Bytes size = 0;  ///< of the whole buffer, as nccl-tests counts it; rounded up to whole elements
  Member root = 0;
  std::vector<double> popularity{};  ///< by member, for an all-to-all that is not even

  [[nodiscard]] Extent buffer() const { return {0, divide_up(size, kElementSize)}; }
};

/// Turns collectives into steps, as a collective library does.
class Lowering {
 public:
  virtual ~Lowering() = default;

  /// The most that any collective of the group takes. Each is a queue pair to every peer.
  [[nodiscard]] virtual std::int64_t channels(const RankGroup& group) const = 0;

  /// A plan for each channel that the call takes. Throws SettingError.
  [[nodiscard]] virtual std::vector<std::unique_ptr<Plan>> lower(const CollectiveCall& call,
                                                                 const RankGroup& group) const = 0;
};

/// One collective among one group, on all its channels.
class Collective {
 public:
  /// The group must outlive it. Throws SettingError.
  Collective(CollectiveCall call, const RankGroup& group, const Lowering& lowering);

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
  [[nodiscard]] std::vector<WeightRun> result_at(Member member) const;

  CollectiveCall call_;
  const RankGroup& group_;
  std::vector<std::unique_ptr<Plan>> plans_;
  std::int64_t tags_ = 0;
  Bytes total_bytes_ = 0;
};

}  // namespace sluice
