// All-to-all and send-receive: in round k, each member sends to the one k ahead, and receives from the one k
// behind. Send-receive is the first round alone.
#include "traffic-gen/lowering/plan.hpp"

namespace sluice {
namespace {

class Exchange final : public Plan {
 public:
  Exchange(const Task& task, std::vector<Extent> shares, std::int64_t rounds, std::int64_t at_once)
      : shares_(std::move(shares)), rounds_(rounds), at_once_(at_once) {
    for (Extent& share : shares_) share = task.on_channel(share);
  }

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const RankContext& context) const override {
    return write_steps(rounds_, static_cast<std::size_t>(2 * at_once_),
                       [this, context](std::int64_t round, StepWriter& steps) {
                         const Member to = ahead_of(context.member, round + 1);
                         steps.add(context.send(to, 0, share_of(to)));
                         steps.add(context.receive(ahead_of(context.member, -round - 1), 0,
                                                   share_of(context.member), StepData::Use::kCheck));
                       });
  }

  [[nodiscard]] std::int64_t tags() const override { return 1; }

  [[nodiscard]] std::int64_t messages() const override { return rounds_ * std::ssize(shares_); }

  [[nodiscard]] Bytes total_bytes() const override {
    Bytes each_round = 0;
    for (const Extent share : shares_) each_round += share.size();
    return rounds_ * each_round;
  }

  void for_each_load(const LoadVisitor& visit) const override {
    for (Member from = 0; from < std::ssize(shares_); ++from) {
      for (std::int64_t distance = 1; distance <= rounds_; ++distance)
        visit(from, ahead_of(from, distance), share_of(ahead_of(from, distance)).size(), 1);
    }
  }

  [[nodiscard]] bool has_exact_sizes() const override { return true; }
  /// Among so many, one that ends is no loss to a link, and the busiest link decides.
  [[nodiscard]] bool goes_in_step() const override {
    constexpr std::int64_t kManyRounds = 64;
    constexpr std::int64_t kManyAtOnce = 128;
    return rounds_ >= kManyRounds && at_once_ >= std::min(rounds_, kManyAtOnce);
  }

  /// No message waits for another. Those of the first round and of the last member to start stand for all.
  void follow_chains(const MemberCost& cost_of, MemberTimes times) const override {
    const std::vector<Time> starts(times.all.begin(), times.all.end());
    const Member latest = std::ranges::max_element(starts) - starts.begin();
    for (Member from = 0; from < std::ssize(starts); ++from) {
      for (std::int64_t distance = 1; distance <= (from == latest ? rounds_ : 1); ++distance) {
        const Member to = ahead_of(from, distance);
        const TransferCost cost = cost_of(from, to, share_of(to).size());
        times.note_arrival(from, to, starts[static_cast<std::size_t>(from)] + cost.delivery, cost);
      }
    }
  }

 private:
  [[nodiscard]] Member ahead_of(Member member, std::int64_t distance) const {
    return wrap_around(member + distance, std::ssize(shares_));
  }
  [[nodiscard]] Extent share_of(Member receiver) const { return shares_[static_cast<std::size_t>(receiver)]; }

  std::vector<Extent> shares_;
  std::int64_t rounds_;
  std::int64_t at_once_;
};

}  // namespace

std::unique_ptr<Plan> plan_send_receive(const Task& task) {
  return std::make_unique<Exchange>(task, std::vector(static_cast<std::size_t>(task.members), task.buffer), 1,
                                    1);
}

std::unique_ptr<Plan> plan_all_to_all(const Task& task, std::vector<Extent> shares, std::int64_t peers) {
  return std::make_unique<Exchange>(task, std::move(shares), task.members - 1, peers);
}

}  // namespace sluice
