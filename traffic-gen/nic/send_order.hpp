#pragma once

#include "core/deadline_tree.hpp"

namespace sluice {

/// When each of a port's queue pairs wants to send, as in a DeadlineTree. A NIC has often just one at work
/// among many, so one slot's time is kept outside the tree.
class SendOrder {
 public:
  void add_slot() { others_.add_slot(); }

  [[nodiscard]] Time earliest() const { return earlier(apart_at_, others_.earliest()); }
  [[nodiscard]] std::uint32_t earliest_slot() const {
    if (apart_at_ < others_.earliest()) return apart_;
    const std::uint32_t other = others_.earliest_slot();
    return apart_at_ == others_.earliest() ? std::min(apart_, other) : other;
  }
  [[nodiscard]] Time earliest_besides(std::uint32_t slot) const {
    return slot == apart_ ? others_.earliest() : earlier(apart_at_, others_.earliest_besides(slot));
  }

  void set(std::uint32_t slot, Time at) {
    if (slot != apart_) {
      if (apart_at_ != kNever || others_.deadline(slot) != kNever) return others_.set(slot, at);
      apart_ = slot;
    }
    apart_at_ = at;
  }

 private:
  Time apart_at_ = kNever;
  std::uint32_t apart_ = 0;  // in the tree, its time is kNever
  DeadlineTree others_;
};

}  // namespace sluice
