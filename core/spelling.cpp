#include "core/spelling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace sluice {
namespace {

std::string without_separators(std::string_view name) {
  std::string plain = lower_case(name);
  std::erase_if(plain, [](char letter) { return letter == '-' || letter == '_' || letter == ' '; });
  return plain;
}

/// Insertions, deletions, substitutions and swaps of neighbours each count as one.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::vector<std::size_t>> cost(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
  for (std::size_t i = 0; i <= from.size(); ++i) {
    for (std::size_t j = 0; j <= to.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      const std::size_t substitution = from[i - 1] == to[j - 1] ? 0 : 1;
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + substitution});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[from.size()][to.size()];
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t") - first + 1);
}

bool same_name(std::string_view left, std::string_view right) {
  return without_separators(left) == without_separators(right);
}

std::string closest_name(std::string_view word, std::span<const std::string> candidates) {
  constexpr std::size_t kLongestName = 100;
  if (word.size() > kLongestName) return {};
  const std::string typed = without_separators(word);
  std::size_t best_distance = std::max<std::size_t>(typed.size() / 3, 1) + 1;
  std::string best;
  for (const std::string& candidate : candidates) {
    const std::string name = without_separators(candidate);
    const std::size_t gap = std::max(typed.size(), name.size()) - std::min(typed.size(), name.size());
    const std::size_t distance = gap < best_distance ? edit_distance(typed, name) : gap;
    // "buffer_size" for "buffer", or "kmin" for "ecn.kmin", is far by edits yet plainly meant.
    const bool overlaps = name.ends_with(typed) || name.starts_with(typed) || typed.starts_with(name);
    if (overlaps && std::min(name.size(), typed.size()) >= 4) {
      if (best.empty()) best = candidate;
    }
    if (distance < best_distance) {
      best_distance = distance;
      best = candidate;
    }
  }
  return best;
}

std::string suggest(std::string_view word, std::span<const std::string> candidates) {
  if (const std::string closest = closest_name(word, candidates); !closest.empty()) {
    return fmt::format("did you mean \"{}\"?", closest);
  }
  if (candidates.empty()) return "there are none to choose from";
  constexpr std::size_t kMostListed = 30;
  return fmt::format("choose from {}{}",
                     fmt::join(candidates.first(std::min(candidates.size(), kMostListed)), ", "),
                     candidates.size() > kMostListed ? ", ..." : "");
}

}  // namespace sluice
