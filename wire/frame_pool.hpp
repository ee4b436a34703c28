#pragma once

#include <rte_lcore.h>
#include <sanitizer/asan_interface.h>

#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include "core/prefetch.hpp"
#include "wire/frame.hpp"

namespace sluice {

/// The mbufs of frames that are made in the fabric. It starts empty and grows. It is no rte_mempool, since
/// that needs EAL, whose start takes longer than many runs do.
///
/// EAL's worker lcores and one other thread may allocate and free at a time. The pool must outlive its
/// frames.
class FramePool {
 public:
  /// Each mbuf has room for `capacity` bytes.
  explicit FramePool(Bytes capacity);
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;
  ~FramePool();

  /// A frame of `size` bytes, of which the first `stored` exist. Their content is undefined.
  /// Throws RunError when memory runs out: that is never a modelled drop.
  Frame allocate(Bytes size, Bytes stored) { return allocate(own_cache(), size, stored); }
  /// Calls `use(item, frame)` with such a frame for each of the items.
  template <class Item, class Use>
  void allocate_each(std::span<Item> items, Bytes size, Bytes stored, Use use) {
    Cache& cache = own_cache();
    for (Item& item : items) use(item, allocate(cache, size, stored));
  }

  /// Whether the mbuf is from any FramePool, and so out of a device's reach.
  static bool made(const rte_mbuf* mbuf) { return mbuf->pool == nullptr; }

  /// Each worker lcore calls it before it touches a frame.
  static void enter_lcore() { cache_index_ = rte_lcore_id() + 1U; }

  /// Grows now, so that a live run does not stop to do so.
  void reserve(std::size_t frames);

  /// Exact only while no other lcore uses the pool.
  [[nodiscard]] std::size_t frames_in_use() const;

 private:
  friend class Frame;

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  static constexpr std::size_t kBatch = 2;  // every input makes new pools
#else
  static constexpr std::size_t kBatch = 256;  // that an lcore takes from the pool, or gives back
#endif

  struct alignas(kCacheLine) Cache {
    std::size_t count = 0;
    std::array<rte_mbuf*, 2 * kBatch> mbufs;
  };

  Cache& own_cache() { return caches_[cache_index_]; }

  Frame allocate(Cache& cache, Bytes size, Bytes stored) {
    if (cache.count == 0) [[unlikely]] {
      refill(cache);
    }
    rte_mbuf* const mbuf = cache.mbufs[--cache.count];
    ASAN_UNPOISON_MEMORY_REGION(mbuf, stride_);
    // Most frames are as long as the mbuf's last. Not writing then leaves the descriptor in every core's
    // cache.
    if (mbuf->pkt_len != static_cast<std::uint32_t>(size) ||
        mbuf->data_len != static_cast<std::uint16_t>(stored)) {
      mbuf->pkt_len = static_cast<std::uint32_t>(size);
      mbuf->data_len = static_cast<std::uint16_t>(stored);
    }
    return Frame(mbuf);
  }

  void release(rte_mbuf* mbuf);
  void refill(Cache& cache);
  void flush(Cache& cache);
  void grow();

  /// In position-independent code, which Python needs, reading DPDK's own number would take a call.
  [[gnu::tls_model("initial-exec")]] static inline thread_local unsigned cache_index_ = 0;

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

  FramePool& fitting(Bytes size, Bytes stored) {
    if (stored > kSmallCapacity) return large;
    return size > kSmallCapacity && stored <= kHeaderOnlyCapacity ? header_only : small;
  }
  Frame allocate(Bytes size, Bytes stored) { return fitting(size, stored).allocate(size, stored); }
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
