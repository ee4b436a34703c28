#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/units.hpp"

namespace sluice {

/// By how much events have slowed the slowest of some links, over time.
class Slowdown {
 public:
  struct Spell {
    Time from;
    Time until;
    int factor;

    bool operator<(const Spell& other) const {
      return std::tie(from, until, factor) < std::tie(other.from, other.until, other.factor);
    }
  };

  explicit Slowdown(const std::set<Spell>& spells) {
    std::multimap<Time, int> changes;
    for (const Spell& spell : spells)
      changes.insert({{spell.from, spell.factor}, {spell.until, -spell.factor}});
    std::map<int, int> under_way{{1, 1}};  // how many of each factor
    for (const auto& [at, factor] : changes) {
      if ((under_way[std::abs(factor)] += factor > 0 ? 1 : -1) == 0) under_way.erase(std::abs(factor));
      steps_[at] = under_way.rbegin()->first;
    }
  }

  /// 1 if none was slowed at any time from `from` to `until`.
  [[nodiscard]] int most_within(Time from, Time until) const {
    int most = 1;
    for (auto step = std::prev(steps_.upper_bound(from)); step != steps_.end() && step->first <= until;
         ++step)
      most = std::max(most, step->second);
    return most;
  }

 private:
  std::map<Time, int> steps_{{-kNever, 1}};
};

}  // namespace sluice
