#pragma once

#include <algorithm>

#include "core/archive.hpp"

namespace sluice {

/// The processes that share one run on the virtual clock.
class Peers {
 public:
  virtual ~Peers() = default;

  [[nodiscard]] virtual std::size_t rank() const = 0;
  [[nodiscard]] virtual std::size_t size() const = 0;

  /// All must call it together. It takes a message for each rank, itself included, and returns one from each.
  virtual std::vector<Packed> exchange(const std::vector<Packed>& messages) = 0;

  /// Everyone's item, by rank.
  template <class Item>
  std::vector<Item> gather(Item own) {
    Packed bytes;
    Packer{bytes}(own);
    std::vector<Item> items;
    for (const Packed& message : exchange(std::vector(size(), bytes)))
      items.push_back(Unpacker(message).take<Item>());
    return items;
  }

  /// Whether it holds in any process.
  bool any(bool own) {
    const std::vector<int> all = gather(own ? 1 : 0);
    return std::ranges::find(all, 1) != all.end();
  }
};

}  // namespace sluice
