#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace sluice {

/// The processes that share one run on the virtual clock.
class Peers {
 public:
  virtual ~Peers() = default;

  [[nodiscard]] virtual std::size_t rank() const = 0;
  [[nodiscard]] virtual std::size_t size() const = 0;

  /// All must call it together. It takes a message for each rank, itself included, and returns one from each.
  virtual std::vector<std::string> exchange(const std::vector<std::string>& messages) = 0;

  /// Everyone's message, by rank.
  std::vector<std::string> gather(const std::string& own) { return exchange(std::vector(size(), own)); }

  /// Whether it holds in any process.
  bool any(bool own) { return std::ranges::count(gather(own ? "y" : "n"), "y") > 0; }
};

}  // namespace sluice
