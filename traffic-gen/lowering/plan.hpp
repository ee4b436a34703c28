// What a collective's algorithms share. Within a collective, ranks are called members and count from 0.
#pragma once

#include <span>

#include "core/registry.hpp"
#include "traffic-gen/workload/costs.hpp"
#include "traffic-gen/workload/schedule.hpp"

namespace sluice {

using Member = std::int64_t;

enum class Operation { kAllReduce, kReduceScatter, kAllGather, kBroadcast, kReduce, kSendReceive, kAllToAll };

constexpr std::int64_t divide_up(std::int64_t dividend, std::int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}
constexpr std::int64_t wrap_around(std::int64_t index, std::int64_t count) {
  return (index % count + count) % count;
}

/// Some of a buffer's 4-byte elements.
struct Extent {
  std::int64_t first = 0;
  std::int64_t count = 0;

  /// Parts differ by one element at most; the larger come first.
  [[nodiscard]] Extent part(std::int64_t index, std::int64_t parts) const {
    return {first + index * (count / parts) + std::min(index, count % parts),
            count / parts + (index < count % parts ? 1 : 0)};
  }
  [[nodiscard]] Bytes size() const { return count * kElementSize; }
  [[nodiscard]] WeightRun holding(std::uint32_t weight) const { return {first, first + count, weight}; }
};

/// One member's place in one run of a collective, on one channel.
struct RankContext {
  std::span<const Rank> ranks;  ///< by member
  Member member;
  std::uint32_t channel;
  std::int64_t first_tag;
  bool only_last_lap = false;  ///< see Plan::last_lap_share()

  [[nodiscard]] Rank rank_of(Member other) const { return ranks[static_cast<std::size_t>(other)]; }
  [[nodiscard]] RankContext with_tags_from(std::int64_t tag) const {
    return {ranks, member, channel, first_tag + tag};
  }

  [[nodiscard]] Step send(Member to, std::int64_t tag, Extent piece, std::vector<StepId> after = {}) const {
    return {.kind = Step::Kind::kSend,
            .after = std::move(after),
            .message = {rank_of(to), channel, wrap_tag(first_tag + tag)},
            .size = piece.size(),
            .data = {piece.first * kElementSize}};
  }
  [[nodiscard]] Step receive(Member from, std::int64_t tag, Extent piece, StepData::Use use,
                             std::vector<StepId> after = {}) const {
    Step step = send(from, tag, piece, std::move(after));
    step.kind = Step::Kind::kReceive;
    step.data = {step.data.position, use, input_weight(rank_of(from))};
    return step;
  }
};

/// What an algorithm is asked to do on one channel.
struct Task {
  /// Pieces are not cut smaller to fill a pipeline, nor buffers to fill channels.
  static constexpr Bytes kSmallestSlice = 32 * kKiB;

  Operation operation;
  std::int64_t members;
  Extent buffer;  ///< of all channels
  Member root;
  std::int64_t channel;
  std::int64_t channels;
  Bytes chunk;
  std::int64_t pipeline;
  std::int64_t per_server;  ///< each so many members in a row share a server
  std::int64_t per_group;   ///< so many in a row reduce among themselves first, in an algorithm with groups

  [[nodiscard]] Extent on_channel(Extent extent) const { return extent.part(channel, channels); }
  /// Into how many pieces to cut `extent` for a pipeline with room for `room`.
  [[nodiscard]] std::int64_t pieces_of(Extent extent, std::int64_t room) const {
    return std::max({divide_up(extent.count, chunk / kElementSize),
                     std::min(extent.size() / kSmallestSlice, room), std::int64_t{1}});
  }
};

/// A time for each member.
struct MemberTimes {
  std::span<Time> all;

  [[nodiscard]] Time& operator[](Member member) const { return all[static_cast<std::size_t>(member)]; }
  void raise(Member member, Time time) const { (*this)[member] = later((*this)[member], capped(time)); }
  /// A message's receiver ends no sooner than it arrives, and its sender no sooner than it hears of that.
  void note_arrival(Member from, Member to, Time arrival, const TransferCost& cost) const {
    raise(to, arrival);
    raise(from, arrival + cost.acknowledgement);
  }
};

/// An algorithm, fitted to a task.
class Plan {
 public:
  /// `count` messages, each of `size` or, unless has_exact_sizes(), one element more.
  using LoadVisitor = std::function<void(Member from, Member to, Bytes size, std::int64_t count)>;
  using MemberCost = std::function<TransferCost(Member from, Member to, Bytes size)>;

  virtual ~Plan() = default;

  /// The schedule may refer to this plan.
  [[nodiscard]] virtual std::unique_ptr<Schedule> schedule(const RankContext& context) const = 0;
  /// How many it uses, from the context's first.
  [[nodiscard]] virtual std::int64_t tags() const = 0;
  virtual void for_each_load(const LoadVisitor& visit) const = 0;
  /// A plan whose loads' sizes are not exact must override it.
  [[nodiscard]] virtual Bytes total_bytes() const {
    Bytes total = 0;
    for_each_load([&](Member, Member, Bytes size, std::int64_t count) { total += size * count; });
    return total;
  }
  [[nodiscard]] virtual std::int64_t messages() const {
    std::int64_t total = 0;
    for_each_load([&](Member, Member, Bytes, std::int64_t count) { total += count; });
    return total;
  }
  [[nodiscard]] virtual bool has_exact_sizes() const { return false; }
  /// Whether its connections are busy side by side, so that it goes at the pace of the slowest. Or else it
  /// has a few messages at a time, however large they are.
  [[nodiscard]] virtual bool goes_in_step() const { return true; }
  /// The most that one of its connections can have sent and not had acknowledged.
  [[nodiscard]] virtual Bytes most_in_flight() const { return kTiB; }
  /// Of its bytes, those of a last lap round a ring whose pieces are smaller than the others'.
  [[nodiscard]] virtual double last_lap_share() const { return 0; }
  /// How long one piece takes from one end of a tree or a chain to the other. A ring has no ends.
  [[nodiscard]] virtual Time fill_time(const MemberCost& /*cost_of*/) const { return {}; }
  /// Sets of members whose messages to themselves the switches add up.
  [[nodiscard]] virtual std::vector<std::vector<Member>> switch_reductions() const { return {}; }
  /// Turns each member's start into the soonest that it can end, by the chains of messages that wait for each
  /// other, each of them alone.
  virtual void follow_chains(const MemberCost& cost_of, MemberTimes times) const = 0;
};

/// A value of a job's `algorithm`.
struct AllReduceKind {
  const char* summary;      ///< for the setting's help
  bool has_groups = false;  ///< it heeds Task::per_group
  /// Throws SettingError.
  std::unique_ptr<Plan> (*plan)(const Task&);
};

/// For AllReduceKind::plan.
template <class Type>
std::unique_ptr<Plan> make_plan(const Task& task) {
  return std::make_unique<Type>(task);
}

std::unique_ptr<Plan> plan_timed(std::int64_t members, Time duration);
std::unique_ptr<Plan> plan_ring(const Task& task);
std::unique_ptr<Plan> plan_chain(const Task& task);
std::unique_ptr<Plan> plan_send_receive(const Task& task);
/// `shares` says what each member gets from every other. `peers` of those are served at once.
std::unique_ptr<Plan> plan_all_to_all(const Task& task, std::vector<Extent> shares, std::int64_t peers);

}  // namespace sluice
