#pragma once

#include <span>
#include <vector>

#include "wire/node.hpp"

namespace sluice {

/// The frames that are on their way to one node. It owns them.
class Inbox {
 public:
  /// Working space that all the inboxes of an lcore share.
  struct Scratch {
    std::vector<TimedFrame> sorted;
    std::vector<TimedFrame> whole_inbox;  ///< one that was all due, and in order already
    std::vector<std::uint32_t> bucket_starts;
    std::vector<std::uint32_t*> buckets;  ///< by frame, into bucket_starts
  };

  struct Burst {
    std::span<const TimedFrame> frames;  ///< by time and then port; valid until the next add() or take()
    Time next_arrival;                   ///< of those that stay, or kNever
  };

  Inbox() = default;
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;
  ~Inbox();

  void add(TimedFrame frame) { soon_.push_back(frame); }

  /// Frames that are in order among themselves.
  void add_run(std::span<const TimedFrame> frames) {
    if (soon_.empty()) sorted_ = frames.size();
    soon_.insert(soon_.end(), frames.begin(), frames.end());
  }

  void prefetch() const { __builtin_prefetch(soon_.data() + taken_); }

  /// Takes out what arrives before the window's end. The caller must claim every frame of the burst.
  Burst take(Window window, Scratch& scratch);

  /// The same, and faster, for an inbox that is fed in order: that of a node with one port.
  Burst take_in_order(Time until);

  /// Everything, as it was added.
  Burst take_all(Scratch& scratch) {
    scratch.whole_inbox.clear();
    std::swap(soon_, scratch.whole_inbox);
    return {scratch.whole_inbox, kNever};
  }

  /// To append to; or to empty, if the inbox stands for a live port and nothing is ever taken from it.
  [[nodiscard]] std::vector<TimedFrame>& frames() { return soon_; }

 private:
  void put_off_distant(Time horizon);

  std::vector<TimedFrame> soon_;
  std::size_t taken_ = 0;            // from the front of soon_, by take_in_order()
  std::size_t sorted_ = 0;           // at the front of soon_, as far as is known; for take()
  std::vector<TimedFrame> distant_;  // a heap, so that a long cable's frames are not sorted in every window
};

}  // namespace sluice
