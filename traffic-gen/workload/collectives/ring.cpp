// Rings, pipelined as in NCCL, and the hierarchical all-reduce that is made of them.
//
// With n members, each piece of the buffer goes round for n-1 rounds in which every member adds its own input
// (a reduce-scatter), n-1 that hand it to the others (an all-gather), or both (an all-reduce). A member works
// on several pieces at once, one in each lane, so that its link is busy while it waits. A buffer too large
// for one pass of all lanes takes several.
#include "traffic-gen/workload/collectives/circle.hpp"

namespace sluice {
namespace {

class Ring final : public Plan {
 public:
  Ring(const Task& task, const Circle& circle) : task_(task), circle_(circle) {
    const Extent share = task.on_channel(task.buffer).part(0, circle.count);
    lanes_ = std::min(task.pieces_of(share, task.pipeline), task.pipeline);
    passes_ = divide_up(task.pieces_of(share, 1), lanes_);
  }

  [[nodiscard]] std::int64_t lanes() const { return lanes_; }
  [[nodiscard]] std::int64_t pieces_per_member() const { return passes_ * lanes_; }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const Seat& seat) const override {
    constexpr std::int64_t kRoundsAhead = 4;
    return write_steps(
        tags(), static_cast<std::size_t>(kRoundsAhead * 2 * lanes_),
        [ring = *this, seat, position = circle_.position_of(seat.member)](
            std::int64_t unit, StepWriter& steps) { ring.write(seat, position, unit, steps); });
  }

  [[nodiscard]] std::int64_t tags() const override { return pieces_per_member() * rounds(); }

  [[nodiscard]] Bytes total_bytes() const override {
    if (is_all_reduce()) return rounds() * task_.on_channel(task_.buffer).size();
    Bytes shares = 0;
    for (std::int64_t owner = 0; owner < circle_.count; ++owner) shares += share_of(owner).size();
    return rounds() * shares;
  }

  void for_each_load(const LoadVisitor& visit) const override {
    for (std::int64_t position = 0; position < circle_.count && rounds() > 0; ++position)
      visit(circle_.at(position), circle_.at(position + 1), smallest_piece(), tags());
  }

  [[nodiscard]] Time longest_chain(const MemberCost& cost_of) const override {
    Time lap{};
    Time acknowledgement = kNever;
    for_each_load([&](Member from, Member to, Bytes size, std::int64_t /*count*/) {
      const TransferCost cost = cost_of(from, to, size);
      lap = capped(lap + cost.delivery);
      acknowledgement = std::min(acknowledgement, cost.acknowledgement);
    });
    return rounds() == 0 ? Time{} : repeated(lap / circle_.count, passes_ * rounds()) + acknowledgement;
  }

 private:
  [[nodiscard]] bool is_all_reduce() const { return task_.operation == Operation::kAllReduce; }
  [[nodiscard]] std::int64_t rounds() const { return (is_all_reduce() ? 2 : 1) * (circle_.count - 1); }
  [[nodiscard]] Extent share_of(std::int64_t owner) const {
    return task_.on_channel(task_.buffer.part(owner, circle_.count));
  }
  [[nodiscard]] Bytes smallest_piece() const {
    return piece_of(circle_.count - 1, passes_ - 1, lanes_ - 1).size();
  }

  /// An all-reduce has no need to keep an owner's pieces together, and works through the buffer in order.
  [[nodiscard]] Extent piece_of(std::int64_t owner, std::int64_t pass, std::int64_t lane) const {
    if (!is_all_reduce()) return share_of(owner).part(pass * lanes_ + lane, pieces_per_member());
    return task_.on_channel(task_.buffer)
        .part((pass * circle_.count + owner) * lanes_ + lane, circle_.count * pieces_per_member());
  }

  /// Units come round by round and lane by lane, each a send and then a receive.
  void write(const Seat& seat, std::int64_t position, std::int64_t unit, StepWriter& steps) const {
    const std::int64_t round = unit / lanes_ % rounds();
    // A reduce-scatter's piece starts just after its owner, so that it ends there.
    const std::int64_t lag = round + (task_.operation == Operation::kReduceScatter ? 1 : 0);
    const auto piece_from = [&](std::int64_t sender) {
      return piece_of(circle_.index_at(sender - lag), unit / lanes_ / rounds(), unit % lanes_);
    };
    std::vector<StepId> after;
    if (unit >= lanes_) after.push_back(static_cast<StepId>(2 * (unit - lanes_) + 1));
    // A lane has two send buffers.
    if (unit >= 2 * lanes_) after.push_back(static_cast<StepId>(2 * (unit - 2 * lanes_)));
    steps.add(seat.send(circle_.at(position + 1), unit, piece_from(position), std::move(after)));
    const bool adds = task_.operation != Operation::kAllGather && round < circle_.count - 1;
    steps.add(seat.receive(circle_.at(position - 1), unit, piece_from(position - 1),
                           adds ? StepData::Use::kAdd : StepData::Use::kStore));
  }

  Task task_;
  Circle circle_;
  std::int64_t lanes_;
  std::int64_t passes_;
};

/// Slice by slice: a reduce-scatter in each group, an all-reduce among those that own the same share, and an
/// all-gather in each group. As many slices are under way as a plain ring would have lanes.
class Hierarchical final : public Plan {
 public:
  Hierarchical(const Task& task, std::int64_t group_size)
      : task_(task), group_size_(group_size), plain_(task, Circle{task.members}) {}

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const Seat& seat) const override {
    return write_steps(
        slices(), static_cast<std::size_t>(plain_.lanes()),
        [this, seat](std::int64_t slice, StepWriter& steps) {
          steps.nest(write_steps(kPhases, 1, [this, seat, slice](std::int64_t phase, StepWriter& phases) {
            phases.nest(ring_of(seat.member, slice, phase)
                            .schedule(seat.with_tags_from((slice * kPhases + phase) * tags_per_ring())));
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

  [[nodiscard]] Time longest_chain(const MemberCost& cost_of) const override {
    Time total{};
    for (std::int64_t phase = 0; phase < kPhases; ++phase) {
      Time slowest{};
      for_each_ring(phase, [&](const Ring& ring) { slowest = later(slowest, ring.longest_chain(cost_of)); });
      total += slowest;
    }
    return repeated(total, slices() / plain_.lanes());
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
      return {part, Circle{task_.members / group_size_, place, group_size_}};
    }
    part.operation = phase == 0 ? Operation::kReduceScatter : Operation::kAllGather;
    return {part, Circle{group_size_, member - place}};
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

}  // namespace

std::unique_ptr<Plan> plan_ring(const Task& task) { return std::make_unique<Ring>(task, Circle::of(task)); }

std::unique_ptr<Plan> plan_hierarchical(const Task& task, std::int64_t group_size) {
  return std::make_unique<Hierarchical>(task, group_size);
}

}  // namespace sluice
