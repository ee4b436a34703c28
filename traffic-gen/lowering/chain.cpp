// Broadcast and reduce, as in NCCL: pieces follow each other along a ring, from the root or towards it.
#include "traffic-gen/lowering/ring_order.hpp"

namespace sluice {
namespace {

class Chain final : public Plan {
 public:
  explicit Chain(const Task& task)
      : order_(RingOrder::of(task)),
        reduces_(task.operation == Operation::kReduce),
        head_(order_.position_of(task.root) + (reduces_ ? 1 : 0)),
        extent_(task.on_channel(task.buffer)),
        // The first piece crosses the links one by one, so a long chain wants small pieces.
        pieces_(task.pieces_of(extent_, task.pipeline * task.pipeline * task.members)),
        pipeline_(task.pipeline) {}

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const RankContext& context) const override {
    const std::int64_t place = wrap_around(order_.position_of(context.member) - head_, order_.count);
    return write_steps(
        pieces_, static_cast<std::size_t>(4 * pipeline_),
        [this, context, place](std::int64_t index, StepWriter& steps) {
          const Extent piece = extent_.part(index, pieces_);
          std::vector<StepId> after;
          if (place > 0)
            after = {steps.add(context.receive(at(place - 1), index, piece,
                                               reduces_ ? StepData::Use::kAdd : StepData::Use::kStore))};
          if (place + 1 < order_.count) steps.add(context.send(at(place + 1), index, piece, after));
        });
  }

  [[nodiscard]] std::int64_t tags() const override { return pieces_; }
  [[nodiscard]] Bytes total_bytes() const override { return (order_.count - 1) * extent_.size(); }

  void for_each_load(const LoadVisitor& visit) const override {
    for (std::int64_t place = 1; place < order_.count; ++place)
      visit(at(place - 1), at(place), extent_.part(pieces_ - 1, pieces_).size(), pieces_);
  }

  /// The first piece over every link, and the others behind it over the slowest.
  void follow_chains(const MemberCost& cost_of, MemberTimes times) const override {
    Time has_first = times[at(0)];
    Time has_all = has_first;
    for_each_load([&](Member from, Member to, Bytes size, std::int64_t count) {
      const TransferCost cost = cost_of(from, to, size);
      const Time start = times[to];
      has_all = later(has_all + cost.delivery, has_first + repeated(cost.at_narrowest, count) + cost.latency);
      times.note_arrival(from, to, has_all, cost);
      has_first = capped(later(has_first + cost.delivery, start));
      has_all = capped(later(has_all, start));
    });
  }

 private:
  [[nodiscard]] Member at(std::int64_t place) const { return order_.at(head_ + place); }

  RingOrder order_;
  bool reduces_;
  std::int64_t head_;  // the position at which pieces start
  Extent extent_;
  std::int64_t pieces_;
  std::int64_t pipeline_;
};

}  // namespace

std::unique_ptr<Plan> plan_chain(const Task& task) { return std::make_unique<Chain>(task); }

}  // namespace sluice
