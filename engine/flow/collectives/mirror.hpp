#pragma once

#include "engine/flow/routing/router.hpp"
#include "traffic-gen/lowering/collective.hpp"

namespace sluice::flow {

/// In an even all-to-all, every server does the same at the same time. So the first can stand for all: what
/// it sends to the server k ahead comes back to it from the server k behind.
class Mirror {
 public:
  [[nodiscard]] static bool fits(const RankGroup& group) {
    return group.servers > 1 && group.per_server * group.servers == std::ssize(group.ranks);
  }

  /// The group must outlive it.
  explicit Mirror(const RankGroup& group) : group_(group) {
    for (Member member = 0; const Rank rank : group.ranks) member_of_.emplace(rank, member++);
  }

  /// Those of the first server.
  [[nodiscard]] std::span<const Rank> ranks() const {
    return std::span(group_.ranks).first(static_cast<std::size_t>(group_.per_server));
  }

  /// Of a message from one of those: the sender and the receiver of the one like it that they get.
  [[nodiscard]] std::pair<Rank, Rank> reflect(Rank from, Rank to) const {
    const Member shift = member_of_.at(to) / group_.per_server * group_.per_server;
    const auto shifted = [&](Rank rank) {
      return group_.ranks[static_cast<std::size_t>(
          wrap_around(member_of_.at(rank) - shift, std::ssize(group_.ranks)))];
    };
    return {shifted(from), shifted(to)};
  }

 private:
  const RankGroup& group_;
  tsl::robin_map<std::uint64_t, Member, MixedHash> member_of_;
};

}  // namespace sluice::flow
