#pragma once

#include <cstdint>
#include <deque>
#include <vector>

namespace sluice::flow {

/// Items that events name by a token. They stay where they are, and one that is given back is used again as
/// it is.
template <class Item>
class Slab {
 public:
  std::uint32_t take() {
    if (spare_.empty()) {
      items_.emplace_back();
      return static_cast<std::uint32_t>(items_.size() - 1);
    }
    const std::uint32_t token = spare_.back();
    spare_.pop_back();
    return token;
  }
  void give_back(std::uint32_t token) { spare_.push_back(token); }
  Item& operator[](std::uint32_t token) { return items_[token]; }

 private:
  std::deque<Item> items_;
  std::vector<std::uint32_t> spare_;
};

}  // namespace sluice::flow
