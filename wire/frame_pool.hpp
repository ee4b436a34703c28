#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "wire/frame.hpp"

namespace sluice {

/// The mbufs of frames that are made in the fabric. It starts empty and grows. It is no rte_mempool, since
/// that needs EAL, whose start takes longer than many runs do.
///
/// EAL's lcores and one other thread may allocate and free at a time. The pool must outlive its frames.
class FramePool {
 public:
  /// Each mbuf has room for `capacity` bytes.
  explicit FramePool(Bytes capacity);
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;
  ~FramePool();

  /// A frame of `size` bytes, of which the first `stored` exist. Their content is undefined.
  /// Throws RunError when memory runs out: that is never a modelled drop.
  Frame allocate(Bytes size, Bytes stored);

  /// Whether the mbuf is from any FramePool, and so out of a device's reach.
  static bool made(const rte_mbuf* mbuf) { return mbuf->pool == nullptr; }

  /// Grows now, so that a live run does not stop to do so.
  void reserve(std::size_t frames);

  /// Exact only while no other lcore uses the pool.
  [[nodiscard]] std::size_t frames_in_use() const;

 private:
  friend class Frame;
  struct Cache;

  Cache& own_cache();
  void release(rte_mbuf* mbuf);
  void refill(Cache& cache);
  void flush(Cache& cache);
  void grow();

  std::unique_ptr<Cache[]> caches_;  // by lcore, so that the lock is rare
  std::size_t stride_;
  std::mutex lock_;
  std::vector<rte_mbuf*> free_;
  std::vector<void*> chunks_;
  std::size_t frames_ = 0;
};

/// Where the nodes of a run get their frames.
struct FramePools {
  /// Room for the longest headers, and for a whole ACK, CNP or PFC frame.
  static constexpr Bytes kSmallCapacity = 256;
  /// Room for the usual headers. Most frames in a fabric are of this kind, so their size is its footprint.
  static constexpr Bytes kHeaderOnlyCapacity = 128;

  explicit FramePools(Bytes largest_frame) : large(std::max(largest_frame, kSmallCapacity)) {}

  Frame allocate(Bytes size, Bytes stored) {
    if (stored > kSmallCapacity) return large.allocate(size, stored);
    return (size > kSmallCapacity && stored <= kHeaderOnlyCapacity ? header_only : small)
        .allocate(size, stored);
  }
  Frame copy_of(std::span<const std::uint8_t> bytes) {
    Frame frame = allocate(std::ssize(bytes), std::ssize(bytes));
    std::ranges::copy(bytes, frame.data());
    return frame;
  }

  [[nodiscard]] std::size_t frames_in_use() const {
    return small.frames_in_use() + header_only.frames_in_use() + large.frames_in_use();
  }

  FramePool small{kSmallCapacity};
  /// Apart from `small`, so that its frames' lengths seldom change.
  FramePool header_only{kHeaderOnlyCapacity};
  FramePool large;
};

}  // namespace sluice
