#include "traffic-gen/lowering/nccl/seating.hpp"

#include <map>

namespace sluice::nccl {
namespace {

class SeatedPlan final : public Plan {
 public:
  SeatedPlan(std::unique_ptr<Plan> plan, std::shared_ptr<const Seating> seating)
      : seating_(std::move(seating)), plan_(std::move(plan)) {}

  [[nodiscard]] std::unique_ptr<Schedule> schedule(const RankContext& context) const override {
    return plan_->schedule({seating_->group.ranks, seating_->seats[static_cast<std::size_t>(context.member)],
                            context.channel, context.first_tag, context.only_last_lap});
  }

  [[nodiscard]] std::int64_t tags() const override { return plan_->tags(); }
  [[nodiscard]] Bytes total_bytes() const override { return plan_->total_bytes(); }
  [[nodiscard]] bool has_exact_sizes() const override { return plan_->has_exact_sizes(); }
  [[nodiscard]] double last_lap_share() const override { return plan_->last_lap_share(); }

  [[nodiscard]] Time fill_time(const MemberCost& cost_of) const override {
    return plan_->fill_time(
        [&](Member from, Member to, Bytes size) { return cost_of(at(from), at(to), size); });
  }

  void for_each_load(const LoadVisitor& visit) const override {
    plan_->for_each_load([&](Member from, Member to, Bytes size, std::int64_t count) {
      visit(at(from), at(to), size, count);
    });
  }

  [[nodiscard]] std::vector<std::vector<Member>> switch_reductions() const override {
    std::vector<std::vector<Member>> sets = plan_->switch_reductions();
    for (std::vector<Member>& set : sets)
      std::ranges::transform(set, set.begin(), std::bind_front(&SeatedPlan::at, this));
    return sets;
  }

  void follow_chains(const MemberCost& cost_of, MemberTimes times) const override {
    std::vector<Time> by_seat(times.all.size());
    std::ranges::transform(seating_->members, by_seat.begin(), [&](Member member) { return times[member]; });
    plan_->follow_chains([&](Member from, Member to, Bytes size) { return cost_of(at(from), at(to), size); },
                         {by_seat});
    for (Member seat = 0; const Time time : by_seat) times[at(seat++)] = time;
  }

 private:
  [[nodiscard]] Member at(Member seat) const { return seating_->members[static_cast<std::size_t>(seat)]; }

  std::shared_ptr<const Seating> seating_;
  std::unique_ptr<Plan> plan_;
};

}  // namespace

std::vector<std::vector<Member>> members_by_server(const RankGroup& group) {
  std::vector<std::vector<Member>> servers;
  std::map<HostId, std::size_t> index_of;
  for (Member member = 0; const HostId host : group.hosts) {
    const auto [entry, is_new] = index_of.try_emplace(host / group.gpus_per_server, servers.size());
    (is_new ? servers.emplace_back() : servers[entry->second]).push_back(member++);
  }
  for (std::vector<Member>& members : servers)
    std::ranges::sort(members, {},
                      [&](Member member) { return group.hosts[static_cast<std::size_t>(member)]; });
  return servers;
}

Seating::Seating(const RankGroup& original, std::vector<Member> in_order)
    : members(std::move(in_order)), seats(members.size()), group(original) {
  for (std::size_t seat = 0; seat < members.size(); ++seat) {
    const auto member = static_cast<std::size_t>(members[seat]);
    seats[member] = static_cast<Member>(seat);
    group.ranks[seat] = original.ranks[member];
    group.hosts[seat] = original.hosts[member];
  }
}

std::unique_ptr<Plan> unseat(std::unique_ptr<Plan> plan, std::shared_ptr<const Seating> seating) {
  return std::make_unique<SeatedPlan>(std::move(plan), std::move(seating));
}

}  // namespace sluice::nccl
