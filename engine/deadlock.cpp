#include "engine/deadlock.hpp"

#include <algorithm>
#include <map>

namespace sluice {

std::optional<Deadlock> find_deadlock(const std::vector<Blockage>& blockages, bool is_ending) {
  using Key = std::tuple<Priority, NodeId, PortId>;
  const auto key_of = [](Priority priority, LinkEnd end) { return Key{priority, end.node, end.port}; };
  std::map<Key, const Blockage*> blocked;
  for (const Blockage& each : blockages) {
    if (is_ending || !each.may_be_ended) blocked.emplace(key_of(each.priority, each.sender), &each);
  }
  // One that waits for a queue that may yet move, may move too.
  const auto may_move = [&](const auto& entry) {
    return std::ranges::any_of(entry.second->waits_for, [&](LinkEnd end) {
      return !blocked.contains(key_of(entry.second->priority, end));
    });
  };
  for (std::size_t freed = 1; freed > 0;) freed = std::erase_if(blocked, may_move);
  if (blocked.empty()) return std::nullopt;

  Deadlock found{blocked.begin()->second->priority, {}};
  std::vector<LinkEnd>& walk = found.cycle;
  LinkEnd next = blocked.begin()->second->sender;
  for (; std::ranges::count(walk, next) == 0;
       next = blocked.at(key_of(found.priority, next))->waits_for.front())
    walk.push_back(next);
  walk.erase(walk.begin(), std::ranges::find(walk, next));
  std::rotate(walk.begin(), std::ranges::min_element(walk, {}, &LinkEnd::node), walk.end());
  return found;
}

}  // namespace sluice
