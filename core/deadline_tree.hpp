#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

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

  [[nodiscard]] Time earliest() const { return Time{root_.deadline}; }
  [[nodiscard]] std::uint32_t earliest_slot() const { return static_cast<std::uint32_t>(root_.slot); }
  [[nodiscard]] Time deadline(std::uint32_t slot) const { return Time{tree_[leaves_ + slot].deadline}; }

  /// The earliest deadline of all the other slots.
  [[nodiscard]] Time earliest_besides(std::uint32_t slot) const {
    std::int64_t earliest = kNever.count();
    for (std::size_t index = leaves_ + slot; index > 1; index /= 2)
      earliest = std::min(earliest, tree_[index ^ 1U].deadline);
    return Time{earliest};
  }

  void set(std::uint32_t slot, Time deadline) {
    // Entry i has children 2i and 2i+1; the leaves start at leaves_.
    std::size_t index = leaves_ + slot;
    Entry winner{deadline.count(), slot};
    tree_[index] = winner;
    while (index > 1) {
      const Entry rival = tree_[index ^ 1U];
      // A rival to the left, which is when index is odd, also wins a tie.
      const bool rival_wins = rival.deadline < winner.deadline + static_cast<std::int64_t>(index & 1U);
      winner.slot ^= (winner.slot ^ rival.slot) & -static_cast<std::uint64_t>(rival_wins);
      winner.deadline = std::min(winner.deadline, rival.deadline);
      index /= 2;
      tree_[index] = winner;
    }
    root_ = winner;
  }

  /// Sets the deadline unless the slot already has an earlier one.
  void bring_forward(std::uint32_t slot, Time time) {
    if (time < deadline(slot)) set(slot, time);
  }

 private:
  struct Entry {
    std::int64_t deadline = kNever.count();
    std::uint64_t slot = 0;
  };

  void double_capacity() {
    const std::vector<Entry> old_leaves(tree_.begin() + static_cast<std::ptrdiff_t>(leaves_), tree_.end());
    leaves_ *= 2;
    tree_.assign(2 * leaves_, Entry{});
    for (std::uint32_t slot = 0; slot < slots_; ++slot) bring_forward(slot, Time{old_leaves[slot].deadline});
  }

  Entry root_;  // a copy of tree_[1], since it is read far more often than it changes
  std::vector<Entry> tree_{2};
  std::size_t leaves_ = 1;
  std::uint32_t slots_ = 0;
};

}  // namespace sluice
