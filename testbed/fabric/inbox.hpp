#pragma once

#include <span>
#include <vector>

#include "wire/node.hpp"

namespace sluice {

/// The frames that are on their way to one node. It owns them.
class Inbox {
 public:
  /// Plain data rather than a Frame, so that sorting is plain copying.
  struct Entry {
    Time at;
    rte_mbuf* mbuf;
    PortId port;
  };

  /// Working space that all the inboxes of an lcore share.
  struct Scratch {
    std::vector<Entry> due;
    std::vector<Entry> sorted;
    std::vector<std::uint32_t> bucket_starts;
    std::vector<TimedFrame> burst;
  };

  Inbox() = default;
  Inbox(const Inbox&) = delete;
  Inbox& operator=(const Inbox&) = delete;
  ~Inbox();

  void add(Time at, Frame frame, PortId port) { soon_.push_back({at, frame.release(), port}); }

  struct Burst {
    std::span<TimedFrame> frames;  ///< by time and then port; valid until the scratch is used again
    Time next_arrival;             ///< of those that stay, or kNever
  };

  /// Takes out what arrives before the window's end. The caller must take every frame of the burst.
  Burst take(Window window, Scratch& scratch);

  /// For an inbox that stands for a device, and from which nothing is ever taken: its entries, in order.
  [[nodiscard]] std::vector<Entry>& entries() { return soon_; }

 private:
  void put_off_distant(Time horizon);

  std::vector<Entry> soon_;
  std::vector<Entry> distant_;  // a heap, so that a long cable's frames are not scanned in every window
};

}  // namespace sluice
