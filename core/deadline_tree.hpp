#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/prefetch.hpp"
#include "core/units.hpp"

namespace sluice {

/// Numbered slots, each with one deadline, and the earliest of them. Of equal deadlines the lowest slot wins,
/// which fixes the order of simultaneous events.
///
/// It is a tournament tree: unlike a heap's, its update has no branch that depends on the data.
class DeadlineTree {
 public:
  explicit DeadlineTree(std::uint32_t slots = 0) {
    while (slots_ < slots) add_slot();
  }

  /// The new slot's deadline is kNever.
  std::uint32_t add_slot() {
    if (slots_ == leaves_) double_capacity();
    return slots_++;
  }

  [[nodiscard]] Time earliest() const { return root_; }
  [[nodiscard]] std::uint32_t earliest_slot() const {
    std::size_t index = 1;
    while (index < leaves_) index = 2 * index + (tree_[2 * index] == root_ ? 0 : 1);
    return static_cast<std::uint32_t>(index - leaves_);
  }
  [[nodiscard]] Time deadline(std::uint32_t slot) const { return tree_[leaves_ + slot]; }

  void prefetch() const { prefetch_lines(tree_.data(), tree_.size() * sizeof(Time) / kCacheLine + 1); }

  void prefetch(std::uint32_t slot) const { prefetch_to_read(&tree_[leaves_ + slot]); }

  /// The earliest deadline of all the other slots.
  [[nodiscard]] Time earliest_besides(std::uint32_t slot) const {
    Time time = kNever;
    for (std::size_t index = leaves_ + slot; index > 1; index /= 2) time = earlier(time, tree_[index ^ 1U]);
    return time;
  }

  void set(std::uint32_t slot, Time deadline) {
    Time* const tree = tree_.data();
    std::size_t index = leaves_ + slot;
    for (; index > 1; index /= 2) {
      tree[index] = deadline;
      deadline = earlier(deadline, tree[index ^ 1U]);
    }
    tree[1] = root_ = deadline;
  }

  /// Sets each slot's to `deadline_of(slot)`, which costs less than setting half of them one by one.
  template <class DeadlineOf>
  void set_all(DeadlineOf deadline_of) {
    Time* const tree = tree_.data();
    for (std::uint32_t slot = 0; slot < slots_; ++slot) tree[leaves_ + slot] = deadline_of(slot);
    for (std::size_t index = leaves_ - 1; index > 0; --index)
      tree[index] = earlier(tree[2 * index], tree[2 * index + 1]);
    root_ = tree[1];
  }

  /// Sets the deadline unless the slot already has an earlier one.
  [[gnu::always_inline]] void bring_forward(std::uint32_t slot, Time time) {
    if (time < deadline(slot)) set(slot, time);
  }

 private:
  void double_capacity() {
    const std::vector<Time> old_leaves(tree_.begin() + leaves_, tree_.end());
    leaves_ *= 2;
    tree_.assign(2 * leaves_, kNever);
    for (std::uint32_t slot = 0; slot < slots_; ++slot) bring_forward(slot, old_leaves[slot]);
  }

  Time root_ = kNever;  // a copy of tree_[1], since it is read far more often than it changes
  // Entry i is the earlier of entries 2i and 2i+1; the slots start at leaves_.
  std::vector<Time> tree_{kNever, kNever};
  std::uint32_t leaves_ = 1;
  std::uint32_t slots_ = 0;
};

}  // namespace sluice
