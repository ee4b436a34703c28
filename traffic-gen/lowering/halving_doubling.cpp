// All-reduce by recursive halving and doubling (Thakur, Rabenseifner and Gropp, 2005, section 4.5).
//
// Partners at distance 1, 2, 4, ... swap halves of what they still own and add them up; then the same steps
// run backwards and hand the sums on. That takes a power of two. Each member beyond it gives its input to a
// neighbour first, and gets the result last.
#include <bit>

#include "traffic-gen/lowering/plan.hpp"

namespace sluice {
namespace {

class HalvingDoubling final : public Plan {
 public:
  explicit HalvingDoubling(const Task& task)
      : extent_(task.on_channel(task.buffer)),
        levels_(static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(task.members))) - 1),
        spare_(task.members - players()) {}

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const RankContext& context) const override {
    return write_steps(1, Schedule::kAllAtOnce, [this, context](std::int64_t /*unit*/, StepWriter& steps) {
      const Member member = context.member;
      const bool is_paired = member < 2 * spare_;
      if (is_paired && member % 2 == 0) {
        steps.add(context.send(member + 1, 0, extent_));
        steps.add(context.receive(member + 1, 0, extent_, StepData::Use::kStore));
        return;
      }
      std::vector<StepId> after;
      if (is_paired) after = {steps.add(context.receive(member - 1, 0, extent_, StepData::Use::kAdd))};
      for (std::int64_t round = 0; round < 2 * levels_; ++round) {
        const Swap swap = swap_of(is_paired ? member / 2 : member - spare_, round);
        steps.add(context.send(member_of(swap.partner), round, swap.sent, after));
        after = {
            steps.add(context.receive(member_of(swap.partner), round, swap.received,
                                      round < levels_ ? StepData::Use::kAdd : StepData::Use::kStore, after))};
      }
      if (is_paired) steps.add(context.send(member - 1, 0, extent_, after));
    });
  }

  [[nodiscard]] std::int64_t tags() const override { return 2 * levels_; }
  [[nodiscard]] Bytes total_bytes() const override { return 2 * (players() - 1 + spare_) * extent_.size(); }

  void for_each_load(const LoadVisitor& visit) const override {
    for (Member member = 0; member < 2 * spare_; ++member) visit(member, member ^ 1, extent_.size(), 1);
    for (std::int64_t player = 0; player < players(); ++player) {
      for (std::int64_t round = 0; round < 2 * levels_; ++round) {
        const Swap swap = swap_of(player, round);
        visit(member_of(player), member_of(swap.partner), swap.sent.size(), 1);
      }
    }
  }

  [[nodiscard]] bool has_exact_sizes() const override { return true; }
  [[nodiscard]] bool goes_in_step() const override { return false; }

  void follow_chains(const MemberCost& cost_of, MemberTimes times) const override {
    std::vector<Time> storage(times.all.begin(), times.all.end());
    const MemberTimes ready{storage};  // for its next send
    const auto pass = [&](Member from, Member to, Extent extent, Time start) {
      const TransferCost cost = cost_of(from, to, extent.size());
      times.note_arrival(from, to, start + cost.delivery, cost);
      ready.raise(to, start + cost.delivery);
    };
    for (Member spare = 0; spare < 2 * spare_; spare += 2) pass(spare, spare + 1, extent_, ready[spare]);
    for (std::int64_t round = 0; round < 2 * levels_; ++round) {
      for (std::int64_t player = 0; player < players(); ++player) {
        const Swap swap = swap_of(player, round);
        if (swap.partner < player) continue;
        const Member one = member_of(player);
        const Member other = member_of(swap.partner);
        const Time other_start = ready[other];
        pass(one, other, swap.sent, ready[one]);
        pass(other, one, swap.received, other_start);
      }
    }
    for (Member spare = 0; spare < 2 * spare_; spare += 2) pass(spare + 1, spare, extent_, ready[spare + 1]);
  }

 private:
  struct Swap {
    std::int64_t partner;
    Extent sent;
    Extent received;
  };

  /// The members that take part in the swaps.
  [[nodiscard]] std::int64_t players() const { return std::int64_t{1} << levels_; }
  [[nodiscard]] Member member_of(std::int64_t player) const {
    return player < spare_ ? 2 * player + 1 : player + spare_;
  }

  [[nodiscard]] Swap swap_of(std::int64_t player, std::int64_t round) const {
    const std::int64_t level = round < levels_ ? round : 2 * levels_ - 1 - round;
    Extent both = extent_;
    for (std::int64_t above = 0; above < level; ++above) both = both.part(player >> above & 1, 2);
    const Extent own = both.part(player >> level & 1, 2);
    const Extent other = both.part(~player >> level & 1, 2);
    const std::int64_t partner = player ^ std::int64_t{1} << level;
    return round < levels_ ? Swap{partner, other, own} : Swap{partner, own, other};
  }

  Extent extent_;
  std::int64_t levels_;
  std::int64_t spare_;
};

const bool kHalvingDoubling = Registry<AllReduceKind>::add(
    "halving-doubling",
    {.summary = "pairs exchange halves, then quarters, and so on.", .plan = make_plan<HalvingDoubling>});

}  // namespace
}  // namespace sluice
