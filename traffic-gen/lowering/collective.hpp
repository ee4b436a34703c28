#pragma once

#include <string>

#include "traffic-gen/lowering/plan.hpp"
#include "traffic-gen/workload/workload.hpp"
#include "wire/format/address.hpp"

namespace sluice {

/// In the order of Operation.
std::vector<std::string> operation_names();
inline std::string name_of(Operation operation) {
  return operation_names()[static_cast<std::size_t>(operation)];
}

/// What nccl-tests multiplies size over time by, to get bus bandwidth.
double bus_factor(Operation operation, std::size_t members);

/// The ranks that take part in some collectives.
struct RankGroup {
  std::vector<Rank> ranks;  ///< by member; at least two
  // Each so many members in a row share a server, or a leaf.
  std::int64_t per_server = 1;
  std::int64_t per_leaf = 1;
  std::vector<HostId> hosts{};  ///< by member
  HostId gpus_per_server = 1;
  std::int64_t servers = 1;

  [[nodiscard]] bool shares_server(Member one, Member other) const {
    return one != other && hosts[static_cast<std::size_t>(one)] / gpus_per_server ==
                               hosts[static_cast<std::size_t>(other)] / gpus_per_server;
  }
};

struct CollectiveCall {
  Operation operation = Operation::kAllReduce;
  Bytes size = 0;  ///< of the whole buffer, as nccl-tests counts it; rounded up to whole elements
  Member root = 0;
  std::vector<double> popularity{};  ///< by member, for an all-to-all that is not even
  /// If set, nothing moves: the members meet, and wait this long.
  std::optional<Time> takes{};

  [[nodiscard]] Extent buffer() const { return {0, divide_up(size, kElementSize)}; }
  /// What each member gets from every other in an all-to-all.
  [[nodiscard]] std::vector<Extent> shares(std::int64_t members) const;
};

struct AlgorithmName {
  std::string algorithm;
  std::string protocol;
};

/// What a lowering asks of the job that runs it.
struct LoweringNeeds {
  bool clearances = false;      ///< some steps wait for their receiver
  bool keeps_to_rails = false;  ///< see NicRoutes
  std::uint32_t stripes = 1;
  std::vector<std::string> ignored_keys{};  ///< that the job has changed to no effect
};

/// Cuts a message that belongs to no collective into slices.
class SendLowering {
 public:
  virtual ~SendLowering() = default;

  /// Counted on from the message's own.
  [[nodiscard]] virtual std::uint32_t send_channels() const = 0;
  /// And so of tags.
  [[nodiscard]] virtual std::int64_t most_slices(Bytes size) const = 0;
  /// `whole` is a send or a receive between those hosts. The schedule may refer to this.
  [[nodiscard]] virtual std::unique_ptr<Schedule> slices_of(const Step& whole, HostId one,
                                                            HostId other) const = 0;

  /// What one of NCCL's channels carries of a message.
  struct Part {
    Bytes size;
    std::int64_t slices;
  };
  [[nodiscard]] virtual std::vector<Part> parts_of(Bytes size, HostId one, HostId other) const = 0;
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

  /// The same algorithm and pieces as for the whole group, among the members of some of its servers. None if
  /// it has no such thing.
  [[nodiscard]] virtual std::vector<std::unique_ptr<Plan>> lower_among(const RankGroup& /*few*/,
                                                                       const CollectiveCall& /*call*/,
                                                                       const RankGroup& /*group*/) const {
    return {};
  }

  /// A plan has so many of channels() to itself.
  [[nodiscard]] virtual std::uint32_t qps_per_channel() const { return 1; }
  /// Nothing unless it is the lowering that chooses.
  [[nodiscard]] virtual std::optional<AlgorithmName> algorithm_for(const CollectiveCall& /*call*/,
                                                                   const RankGroup& /*group*/) const {
    return std::nullopt;
  }
  [[nodiscard]] virtual LoweringNeeds needs() const { return {}; }
  /// Null if messages go whole.
  [[nodiscard]] virtual const SendLowering* for_sends() const { return nullptr; }
};

/// One collective among one group, on all its channels.
class Collective {
 public:
  /// The group must outlive it. Throws SettingError.
  Collective(const CollectiveCall& call, const RankGroup& group, const Lowering& lowering);

  /// See Lowering::lower_among(). It is only to be timed. That group must outlive it.
  [[nodiscard]] std::optional<Collective> among(const RankGroup& few, const Lowering& lowering) const;

  [[nodiscard]] const CollectiveCall& call() const { return call_; }
  /// The schedule refers to this collective.
  [[nodiscard]] std::unique_ptr<Schedule> schedule(Member member, std::uint32_t first_channel,
                                                   std::int64_t first_tag) const;
  [[nodiscard]] std::int64_t tags() const { return tags_; }
  /// Counted from the first that it is given: the channel of a plan, and how many all of them take.
  [[nodiscard]] std::uint32_t channel_of(std::size_t plan) const {
    return static_cast<std::uint32_t>(plan) * qps_per_channel_;
  }
  [[nodiscard]] std::uint32_t channels() const { return channel_of(plans_.size()); }
  [[nodiscard]] Bytes total_bytes() const { return total_bytes_; }
  [[nodiscard]] std::int64_t messages() const;
  void for_each_pair(const PairVisitor& visit) const;
  /// See Plan::fill_time().
  [[nodiscard]] Time fill_time(const CostModel& cost_of) const;
  /// By member.
  [[nodiscard]] const std::vector<Rank>& ranks() const { return group_.ranks; }
  /// By channel.
  [[nodiscard]] const std::vector<std::unique_ptr<Plan>>& plans() const { return plans_; }

 private:
  Collective(std::vector<std::unique_ptr<Plan>> plans, CollectiveCall call, const RankGroup& group,
             const Lowering& lowering);

  [[nodiscard]] Rank rank_of(Member member) const { return group_.ranks[static_cast<std::size_t>(member)]; }
  [[nodiscard]] std::vector<WeightRun> result_at(Member member) const;

  CollectiveCall call_;
  const RankGroup& group_;
  std::vector<std::unique_ptr<Plan>> plans_;
  std::uint32_t qps_per_channel_;
  std::int64_t tags_ = 0;
  Bytes total_bytes_ = 0;
};

}  // namespace sluice
