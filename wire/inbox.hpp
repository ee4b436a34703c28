#pragma once

#include <span>
#include <vector>

#include "core/prefetch.hpp"
#include "wire/node.hpp"

namespace sluice {

/// The frames that are on their way to one node. It owns them.
class Inbox {
 public:
  /// Working space that all the inboxes of an lcore share.
  struct Scratch {
    bool frames_are_cold = true;  ///< not in the lcore's cache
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

  void add(TimedFrame frame) { append(soon_, frame); }

  /// Frames that are in order among themselves.
  void add_run(std::span<const TimedFrame> frames) {
    if (soon_.empty()) sorted_ = frames.size();
    soon_.insert(soon_.end(), frames.begin(), frames.end());
  }

  [[nodiscard]] std::size_t size() const { return soon_.size() - taken_; }

  /// Its entries; and, once those have come, their frames, for a node at which they end.
  void prefetch() const {
    prefetch_lines(soon_.data() + taken_,
                   std::min(size(), kMostPrefetched) * sizeof(TimedFrame) / kCacheLine + 2);
  }
  void prefetch_frames() const {
    for (const TimedFrame& frame : std::span(soon_).subspan(taken_, std::min(size(), kMostPrefetched)))
      Frame::prefetch_for_reuse(frame.mbuf());
  }
  /// Where the next frames will go.
  void prefetch_end() const { prefetch_lines(soon_.data() + soon_.size(), 2); }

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
  static constexpr std::size_t kMostPrefetched = 256;

  void put_off_distant(Time horizon);

  std::vector<TimedFrame> soon_;
  std::size_t taken_ = 0;            // from the front of soon_, by take_in_order()
  std::size_t sorted_ = 0;           // at the front of soon_, as far as is known; for take()
  std::vector<TimedFrame> distant_;  // a heap, so that a long cable's frames are not sorted in every window
};

}  // namespace sluice
