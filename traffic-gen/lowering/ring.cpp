// Rings, pipelined as in NCCL, and the hierarchical all-reduce that is made of them.
//
// With n members, each piece of the buffer goes round for n-1 rounds in which every member adds its own input
// (a reduce-scatter), n-1 that hand it to the others (an all-gather), or both (an all-reduce). A member works
// on several pieces at once, one in each lane, so that its link is busy while it waits. A buffer too large
// for one pass of all lanes takes several.
#include <fmt/format.h>

#include <deque>

#include "core/error.hpp"
#include "traffic-gen/lowering/ring_order.hpp"

namespace sluice {
namespace {

class Ring final : public Plan {
 public:
  Ring(const Task& task, const RingOrder& order) : task_(task), order_(order) {
    const Extent share = task.on_channel(task.buffer).part(0, order.count);
    lanes_ = std::min(task.pieces_of(share, task.pipeline), task.pipeline);
    passes_ = divide_up(task.pieces_of(share, 1), lanes_);
  }

  [[nodiscard]] std::int64_t lanes() const { return lanes_; }
  [[nodiscard]] std::int64_t pieces_per_member() const { return passes_ * lanes_; }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const RankContext& context) const override {
    constexpr std::int64_t kRoundsAhead = 4;
    const std::int64_t position = order_.position_of(context.member);
    const Place place{position, order_.at(position - 1), order_.at(position + 1)};
    return write_steps(tags(), static_cast<std::size_t>(kRoundsAhead * 2 * lanes_),
                       [ring = *this, context, place](std::int64_t unit, StepWriter& steps) {
                         ring.write(context, place, unit, steps);
                       });
  }

  [[nodiscard]] std::int64_t tags() const override { return pieces_per_member() * rounds(); }
  [[nodiscard]] Bytes most_in_flight() const override { return 2 * lanes_ * smallest_piece(); }

  [[nodiscard]] Bytes total_bytes() const override {
    if (is_all_reduce()) return rounds() * task_.on_channel(task_.buffer).size();
    Bytes shares = 0;
    for (std::int64_t owner = 0; owner < order_.count; ++owner) shares += share_of(owner).size();
    return rounds() * shares;
  }

  void for_each_load(const LoadVisitor& visit) const override {
    for (std::int64_t position = 0; position < order_.count && rounds() > 0; ++position)
      visit(order_.at(position), order_.at(position + 1), smallest_piece(), tags());
  }

  /// A lane's messages form one chain from each position. Whichever of its senders starts latest, counting
  /// the way there, sets its end. Positions count on beyond one lap.
  void follow_chains(const MemberCost& cost_of, MemberTimes times) const override {
    if (rounds() == 0) return;
    const std::int64_t count = order_.count;
    const auto slot = [count](std::int64_t position) { return static_cast<std::size_t>(position % count); };
    std::vector<Time> starts;
    std::vector<Time> acknowledgements;
    std::vector<Time> within_lap(1);
    for_each_load([&](Member from, Member to, Bytes size, std::int64_t /*count*/) {
      const TransferCost cost = cost_of(from, to, size);
      starts.push_back(times[from]);
      acknowledgements.push_back(cost.acknowledgement);
      within_lap.push_back(capped(within_lap.back() + cost.delivery));
    });
    const auto way_to = [&](std::int64_t position) {
      return repeated(within_lap.back(), position / count) + within_lap[slot(position)];
    };
    const auto lateness = [&](std::int64_t position) { return starts[slot(position)] - way_to(position); };

    const std::int64_t length = passes_ * rounds();
    std::deque<std::int64_t> latest;  // of the chain's senders: each is later than all that follow it
    for (std::int64_t first = 0, next = 0; first < count; ++first) {
      for (; next < first + std::min(length, count); latest.push_back(next++)) {
        while (!latest.empty() && lateness(latest.back()) <= lateness(next)) latest.pop_back();
      }
      if (latest.front() < first) latest.pop_front();
      const std::int64_t end = first + length;
      const Time arrival = lateness(latest.front()) + way_to(end);
      times.raise(order_.at(end), arrival);
      times.raise(order_.at(end - 1), arrival + acknowledgements[slot(end - 1)]);
    }
  }

 private:
  struct Place {
    std::int64_t position;
    Member previous;
    Member next;
  };

  [[nodiscard]] bool is_all_reduce() const { return task_.operation == Operation::kAllReduce; }
  [[nodiscard]] std::int64_t rounds() const { return (is_all_reduce() ? 2 : 1) * (order_.count - 1); }
  [[nodiscard]] Extent share_of(std::int64_t owner) const {
    return task_.on_channel(task_.buffer.part(owner, order_.count));
  }
  [[nodiscard]] Bytes smallest_piece() const {
    return piece_of(order_.count - 1, passes_ - 1, lanes_ - 1).size();
  }

  /// An all-reduce has no need to keep an owner's pieces together, and works through the buffer in order.
  [[nodiscard]] Extent piece_of(std::int64_t owner, std::int64_t pass, std::int64_t lane) const {
    if (!is_all_reduce()) return share_of(owner).part(pass * lanes_ + lane, pieces_per_member());
    return task_.on_channel(task_.buffer)
        .part((pass * order_.count + owner) * lanes_ + lane, order_.count * pieces_per_member());
  }

  /// Units come round by round and lane by lane, each a send and then a receive.
  void write(const RankContext& context, const Place& place, std::int64_t unit, StepWriter& steps) const {
    const std::int64_t round = unit / lanes_ % rounds();
    // A reduce-scatter's piece starts just after its owner, so that it ends there.
    const std::int64_t lag = round + (task_.operation == Operation::kReduceScatter ? 1 : 0);
    const auto piece_from = [&](std::int64_t sender) {
      return piece_of(order_.index_at(sender - lag), unit / lanes_ / rounds(), unit % lanes_);
    };
    // Its lane's last receive, and its last send but one, since a lane has two send buffers.
    std::vector after{static_cast<StepId>(2 * (unit - lanes_) + 1),
                      static_cast<StepId>(2 * (unit - 2 * lanes_))};
    if (unit < 2 * lanes_) after.resize(unit < lanes_ ? 0 : 1);
    steps.add(context.send(place.next, unit, piece_from(place.position), std::move(after)));
    const bool adds = task_.operation != Operation::kAllGather && round < order_.count - 1;
    steps.add(context.receive(place.previous, unit, piece_from(place.position - 1),
                              adds ? StepData::Use::kAdd : StepData::Use::kStore));
  }

  Task task_;
  RingOrder order_;
  std::int64_t lanes_;
  std::int64_t passes_;
};

/// Slice by slice: a reduce-scatter in each group, an all-reduce among those that own the same share, and an
/// all-gather in each group. As many slices are under way as a plain ring would have lanes.
class Hierarchical final : public Plan {
 public:
  Hierarchical(const Task& task, std::int64_t group_size)
      : task_(task), group_size_(group_size), plain_(task, RingOrder{task.members}) {}

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const RankContext& context) const override {
    return write_steps(
        slices(), static_cast<std::size_t>(plain_.lanes()),
        [this, context](std::int64_t slice, StepWriter& steps) {
          steps.nest(write_steps(kPhases, 1, [this, context, slice](std::int64_t phase, StepWriter& phases) {
            phases.nest(ring_of(context.member, slice, phase)
                            .schedule(context.with_tags_from((slice * kPhases + phase) * tags_per_ring())));
          }));
        });
  }

  [[nodiscard]] std::int64_t tags() const override { return slices() * kPhases * tags_per_ring(); }
  [[nodiscard]] Bytes total_bytes() const override { return plain_.total_bytes(); }

  void for_each_load(const LoadVisitor& visit) const override {
    for (std::int64_t phase = 0; phase < kPhases; ++phase) {
      for_each_ring(phase, [&](const Ring& ring) {
        ring.for_each_load([&](Member from, Member to, Bytes size, std::int64_t count) {
          visit(from, to, size, count * slices());
        });
      });
    }
  }

  /// Each pass of the lanes follows the one before.
  void follow_chains(const MemberCost& cost_of, MemberTimes times) const override {
    constexpr std::int64_t kMostFollowed = 4;
    const std::int64_t passes = slices() / plain_.lanes();
    std::vector<Time> before;
    for (std::int64_t pass = 0; pass < std::min(passes, kMostFollowed); ++pass) {
      before.assign(times.all.begin(), times.all.end());
      for (std::int64_t phase = 0; phase < kPhases; ++phase)
        for_each_ring(phase, [&](const Ring& ring) { ring.follow_chains(cost_of, times); });
    }
    if (passes <= kMostFollowed) return;
    // Each further pass adds at least the least that the last one did.
    std::ranges::transform(times.all, before, before.begin(), std::minus{});
    const Time rest = repeated(std::ranges::min(before), passes - kMostFollowed);
    for (Time& time : times.all) time = capped(time + rest);
  }

 private:
  static constexpr std::int64_t kPhases = 3;

  [[nodiscard]] std::int64_t slices() const { return plain_.pieces_per_member(); }
  [[nodiscard]] std::int64_t tags_per_ring() const {
    return 2 * std::max(group_size_, task_.members / group_size_);
  }

  [[nodiscard]] Ring ring_of(Member member, std::int64_t slice, std::int64_t phase) const {
    Task part = task_;
    part.buffer = task_.on_channel(task_.buffer).part(slice, slices());
    part.channel = 0;
    part.channels = part.pipeline = 1;
    part.chunk = kTiB;
    const std::int64_t place = member % group_size_;
    if (phase == 1) {
      part.buffer = part.buffer.part(place, group_size_);
      return {part, RingOrder{task_.members / group_size_, place, group_size_}};
    }
    part.operation = phase == 0 ? Operation::kReduceScatter : Operation::kAllGather;
    return {part, RingOrder{group_size_, member - place}};
  }

  /// Those of the last slice, which is the smallest.
  void for_each_ring(std::int64_t phase, const std::function<void(const Ring&)>& visit) const {
    const Member end = phase == 1 ? group_size_ : task_.members;
    for (Member member = 0; member < end; member += phase == 1 ? 1 : group_size_)
      visit(ring_of(member, slices() - 1, phase));
  }

  Task task_;
  std::int64_t group_size_;
  Ring plain_;
};

std::unique_ptr<Plan> plan_hierarchical(const Task& task) {
  if (task.members % task.per_group != 0)
    throw SettingError("group",
                       fmt::format("{} ranks do not make whole groups of {}", task.members, task.per_group));
  return std::make_unique<Hierarchical>(task, task.per_group);
}

const bool kRing = Registry<AllReduceKind>::add(
    "ring", {.summary = "each rank passes pieces to the next.", .plan = plan_ring});
const bool kHierarchical =
    Registry<AllReduceKind>::add("hierarchical", {.summary = "rings within groups, and rings between them.",
                                                  .has_groups = true,
                                                  .plan = plan_hierarchical});

}  // namespace

std::unique_ptr<Plan> plan_ring(const Task& task) {
  return std::make_unique<Ring>(task, RingOrder::of(task));
}

}  // namespace sluice
