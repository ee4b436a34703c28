#include "analysis/statistics.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

namespace sluice {
namespace {

template <class Figure>
Statistics statistics_of(std::span<const Completion> members, Figure figure) {
  if (members.empty()) return {};
  std::vector<double> values(members.size());
  std::ranges::transform(members, values.begin(), figure);
  // The sum is then the same in whatever order the members came.
  std::ranges::sort(values);
  Statistics result{
      .mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size()),
      .max = values.back()};
  for (const Statistic& each : kStatistics) {
    if (each.per_thousand == 0) continue;
    if (const auto rank = supported_rank(std::ssize(values), each.per_thousand))
      result.*each.member = values[static_cast<std::size_t>(*rank - 1)];
  }
  return result;
}

}  // namespace

GroupFigures measure_group(std::span<const Completion> members) {
  return {std::ssize(members), std::ranges::count(members, false, &Completion::has_ended),
          statistics_of(members, [](const Completion& member) { return to_us(member.time); }),
          statistics_of(members, &Completion::slowdown)};
}

}  // namespace sluice
