#include "traffic-gen/lowering/nccl/kernel.hpp"

#include <cmath>
#include <map>

namespace sluice::nccl {
namespace {

/// How a share is cut into loops and slices. Shares differ by an element at most, and all are cut as the
/// largest.
class Slicing {
 public:
  /// A slice's place in its share, and its number among all of that share's.
  struct Slice {
    Extent within;
    std::int64_t loop;
    std::int64_t index;  ///< in its chunk
    std::int64_t round;
  };

  Slicing(std::int64_t share, const KernelSizes& sizes)
      : chunk_(sizes.chunk / kElementSize),
        whole_loops_(std::max<std::int64_t>(share - 1, 0) / chunk_),
        rest_(share - whole_loops_ * chunk_),
        slices_(sizes.slices),
        last_slices_(rest_ * kElementSize > Task::kSmallestSlice ? slices_ : 1) {}

  [[nodiscard]] std::int64_t loops() const { return whole_loops_ + 1; }
  [[nodiscard]] std::int64_t slices() const { return whole_loops_ * slices_ + last_slices_; }

  [[nodiscard]] std::int64_t slices_before_last_loop() const { return whole_loops_ * slices_; }
  /// Of its bytes, if that loop is not the only one, and is short.
  [[nodiscard]] double last_loop_share() const {
    if (whole_loops_ == 0 || rest_ == chunk_) return 0;
    return static_cast<double>(rest_) / static_cast<double>(whole_loops_ * chunk_ + rest_);
  }

  /// A lane goes loop by loop, then round by round, then slice by slice.
  [[nodiscard]] Slice at(std::int64_t primitive, std::int64_t rounds) const {
    const std::int64_t loop = std::min(primitive / (rounds * slices_), whole_loops_);
    const std::int64_t left = primitive - loop * rounds * slices_;
    const std::int64_t count = loop < whole_loops_ ? slices_ : last_slices_;
    const Extent chunk{loop * chunk_, loop < whole_loops_ ? chunk_ : rest_};
    return {chunk.part(left % count, count), loop, left % count, left / count};
  }

  /// Calls `visit` with each size that slices have, and how many have it.
  template <class Visit>
  void for_each_size(Visit visit) const {
    for (std::int64_t index = 0; index < slices_ && whole_loops_ > 0; ++index)
      visit(Extent{0, chunk_}.part(index, slices_).size(), whole_loops_);
    for (std::int64_t index = 0; index < last_slices_; ++index)
      visit(Extent{0, rest_}.part(index, last_slices_).size(), 1);
  }

 private:
  std::int64_t chunk_;
  std::int64_t whole_loops_;
  std::int64_t rest_;
  std::int64_t slices_;
  std::int64_t last_slices_;
};

class KernelPlan final : public Plan {
 public:
  KernelPlan(std::unique_ptr<Kernel> kernel, const KernelTask& task, const KernelSizes& sizes,
             const LaneCosts& costs, const RankGroup& group)
      : kernel_(std::move(kernel)),
        task_(task),
        sizes_(sizes),
        costs_(costs),
        group_(group),
        slicing_(part(0).count, sizes) {}

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const RankContext& context) const override {
    return write_steps(
        kernel_->lanes(), Schedule::kAllAtOnce, [this, context](std::int64_t lane, StepWriter& steps) {
          const Round first = kernel_->round(context.member, lane, 0);
          if (first.receives.empty() && first.sends.empty()) return;
          const std::int64_t skipped =
              context.only_last_lap ? slicing_.slices_before_last_loop() * kernel_->rounds() : 0;
          steps.nest(schedule_lane(
              costs_,
              {slicing_.slices() * kernel_->rounds() - skipped, sizes_.window, kernel_->most_passes()},
              costs_.launch, [this, context, lane, skipped](std::int64_t index, Primitive& primitive) {
                write(context, lane, slicing_.at(skipped + index, kernel_->rounds()), primitive);
              }));
        });
  }

  [[nodiscard]] std::int64_t tags() const override {
    return slicing_.loops() * kernel_->numbers() * sizes_.slices;
  }
  [[nodiscard]] bool has_exact_sizes() const override { return true; }
  [[nodiscard]] double last_lap_share() const override {
    return kernel_->rounds() > 1 ? slicing_.last_loop_share() : 0;
  }

  void for_each_load(const LoadVisitor& visit) const override {
    kernel_->for_each_edge(task_.members, [&](Member from, Member to, std::int64_t count, double link_share) {
      slicing_.for_each_size([&](Bytes size, std::int64_t slices) {
        visit(from, to, on_link(size, link_share), count * slices);
      });
    });
  }

  [[nodiscard]] std::vector<std::vector<Member>> switch_reductions() const override {
    std::map<std::int64_t, std::vector<Member>> by_place;
    kernel_->for_each_edge(task_.members, [&](Member from, Member to, std::int64_t, double) {
      if (from == to) by_place[from % task_.per_server].push_back(from);
    });
    std::vector<std::vector<Member>> sets;
    sets.reserve(by_place.size());
    for (auto& entry : by_place) sets.push_back(std::move(entry.second));
    return sets;
  }

  [[nodiscard]] Time fill_time(const MemberCost& cost_of) const override {
    if (kernel_->rounds() > 1) return {};
    const Bytes slice = slicing_.at(0, 1).within.size();
    Time longest{};
    // A chain begins at its root or just after it, and the second server is a leaf of a tree.
    for (const Member first : {task_.root, task_.root + 1, task_.per_server, task_.members - 1}) {
      Time time{};
      for (Member at = first % task_.members; const Member next : kernel_->way_from(at)) {
        double copies = 1;
        for (std::int64_t lane = 0; lane < kernel_->lanes(); ++lane)
          copies = std::max(copies, kernel_->round(at, lane, 0).copies);
        time += costs_.time_for(static_cast<Bytes>(copies * static_cast<double>(slice))) -
                costs_.time_for(slice) + least_hop(std::exchange(at, next), next, slice, cost_of);
      }
      longest = later(longest, time);
    }
    return longest;
  }

  /// Each member's own work, and one slice's way from the last to start.
  void follow_chains(const MemberCost& cost_of, MemberTimes times) const override {
    const bool has_root = task_.operation == Operation::kBroadcast || task_.operation == Operation::kReduce;
    const Member first = task_.operation == Operation::kBroadcast
                             ? task_.root
                             : std::ranges::max_element(times.all) - times.all.begin();
    const bool is_instant = cost_of(0, 0, 0).is_instant;
    const Time launched = times[first] + (is_instant ? Time{} : costs_.launch);
    Time own{};
    Bytes smallest = sizes_.chunk;
    slicing_.for_each_size([&](Bytes size, std::int64_t count) {
      own = capped(own + repeated(costs_.time_for(size), count * kernel_->rounds()));
      smallest = std::min(smallest, size);
    });
    for (Member member = 0; member < task_.members; ++member) {
      if (!is_instant) times.raise(member, times[member] + costs_.launch + own);
      if (!has_root) times.raise(member, launched);
    }
    Time time = launched;
    Member at = first;
    for (const Member next : kernel_->way_from(first)) {
      if (!is_instant) time = capped(time + least_hop(at, next, smallest, cost_of));
      times.raise(at = next, time);
    }
  }

 private:
  [[nodiscard]] Extent share(std::int64_t index) const {
    return part(sizes_.owners.empty() ? index : sizes_.owners[static_cast<std::size_t>(index)]);
  }
  [[nodiscard]] Extent part(std::int64_t index) const {
    return sizes_.buffer.part(index, kernel_->shares()).part(task_.channel, task_.channels);
  }

  [[nodiscard]] Bytes on_link(Bytes payload, double link_share) const {
    const auto bytes =
        static_cast<Bytes>(std::ceil(static_cast<double>(costs_.on_link(payload)) * link_share));
    return divide_up(bytes, kElementSize) * kElementSize;
  }

  [[nodiscard]] Time least_hop(Member from, Member to, Bytes size, const MemberCost& cost_of) const {
    if (!group_.shares_server(from, to))
      return costs_.time_for(size) + costs_.proxy_time + costs_.net_latency +
             cost_of(from, to, costs_.on_link(size)).delivery;
    return cost_of(from, to, 0).delivery +
           (costs_.protocol == Protocol::kSimple ? costs_.time_for(size) : Time{});
  }

  void write(const RankContext& context, std::int64_t lane, const Slicing::Slice& slice,
             Primitive& primitive) const {
    const Round round = kernel_->round(context.member, lane, slice.round);
    const auto message = [&](const Round::Pass& pass, bool is_send) {
      const Extent whole = share(pass.share);
      const std::int64_t first = std::min(slice.within.first, whole.count);
      const Extent piece{whole.first + first, std::min(slice.within.count, whole.count - first)};
      const std::int64_t in_loop = pass.number * sizes_.slices + slice.index;
      const std::int64_t tag = slice.loop * kernel_->numbers() * sizes_.slices + in_loop;
      Step step = is_send ? context.send(pass.peer, tag, piece)
                          : context.receive(pass.peer, tag, piece,
                                            pass.adds ? StepData::Use::kAdd : StepData::Use::kStore);
      step.data.size = piece.size();
      step.size = on_link(slice.within.size(), pass.link_share);
      // The switches hold a send until all have made theirs, and its ACK then frees the slot.
      const bool is_for_switches = pass.peer == context.member;
      step.needs_clearance = !is_for_switches;
      return Primitive::Message{std::move(step), group_.shares_server(context.member, pass.peer),
                                is_for_switches ? 0 : slice.loop + in_loop};
    };
    for (const Round::Pass& pass : round.receives) primitive.receives.push_back(message(pass, false));
    for (const Round::Pass& pass : round.sends) primitive.sends.push_back(message(pass, true));
    primitive.work =
        costs_.time_for(static_cast<Bytes>(round.copies * static_cast<double>(slice.within.size())));
    // Under LL and LL128, the next GPU reads each line as soon as it is written.
    primitive.cuts_through = costs_.protocol != Protocol::kSimple;
  }

  std::unique_ptr<Kernel> kernel_;
  KernelTask task_;
  KernelSizes sizes_;
  LaneCosts costs_;
  const RankGroup& group_;
  Slicing slicing_;
};

}  // namespace

void Kernel::for_each_edge(std::int64_t members, const EdgeVisitor& visit) const {
  for (Member member = 0; member < members; ++member) {
    for (std::int64_t index = 0; index < lanes() * rounds(); ++index) {
      for (const Round::Pass& send : round(member, index / rounds(), index % rounds()).sends)
        visit(member, send.peer, 1, send.link_share);
    }
  }
}

std::unique_ptr<Plan> plan_kernel(std::unique_ptr<Kernel> kernel, const KernelTask& task,
                                  const KernelSizes& sizes, const LaneCosts& costs, const RankGroup& group) {
  return std::make_unique<KernelPlan>(std::move(kernel), task, sizes, costs, group);
}

}  // namespace sluice::nccl
