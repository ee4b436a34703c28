#include "wire/frame_pool.hpp"

#include <fmt/format.h>
#include <rte_mbuf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>

#include "core/error.hpp"
#include "core/quantity.hpp"

namespace sluice {
namespace {

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
// Every input makes new pools.
constexpr std::size_t kChunkBytes = 32 * kKiB;
#else
constexpr std::size_t kChunkBytes = 2 * kMiB;  // one transparent huge page
#endif
constexpr std::size_t kCaches = RTE_MAX_LCORE + 1;

std::size_t memory_limit() {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE)) /
         2;
}

}  // namespace

void Frame::free_mbuf(rte_mbuf* mbuf) noexcept {
  if (FramePool::made(mbuf)) [[likely]] {
    // No device reads its bus address, so that names its pool.
    return reinterpret_cast<FramePool*>(mbuf->buf_iova)->release(mbuf);  // NOLINT(performance-no-int-to-ptr)
  }
  free_devices_mbuf(mbuf);
}

[[gnu::noinline]] void Frame::free_devices_mbuf(rte_mbuf* mbuf) noexcept {
  // rte_pktmbuf_free() reads the descriptor's second cache line, which the usual frame never needs.
  if (mbuf->nb_segs == 1 && RTE_MBUF_DIRECT(mbuf) && rte_mbuf_refcnt_read(mbuf) == 1)
    return rte_mempool_put(mbuf->pool, mbuf);
  rte_pktmbuf_free(mbuf);
}

// An odd number of cache lines spreads the mbufs over all of a cache's sets.
FramePool::FramePool(Bytes capacity)
    : caches_(std::make_unique_for_overwrite<Cache[]>(kCaches)),
      stride_((sizeof(rte_mbuf) + RTE_CACHE_LINE_ROUNDUP(static_cast<std::size_t>(capacity))) | kCacheLine) {}

FramePool::~FramePool() {
  for (void* const chunk : chunks_) {
    ASAN_UNPOISON_MEMORY_REGION(chunk, kChunkBytes);
    ::operator delete (chunk, std::align_val_t{kChunkBytes});
  }
}

void FramePool::release(rte_mbuf* mbuf) {
  ASAN_POISON_MEMORY_REGION(mbuf, stride_);
  Cache& cache = own_cache();
  cache.mbufs[cache.count++] = mbuf;
  if (cache.count == cache.mbufs.size()) [[unlikely]] {
    flush(cache);
  }
}

[[gnu::noinline]] void FramePool::refill(Cache& cache) {
  const std::scoped_lock guard(lock_);
  while (free_.size() < kBatch) grow();
  std::ranges::copy(std::span(free_).last(kBatch), cache.mbufs.begin());
  free_.resize(free_.size() - kBatch);
  cache.count = kBatch;
}

[[gnu::noinline]] void FramePool::flush(Cache& cache) {
  const std::scoped_lock guard(lock_);
  free_.insert(free_.end(), cache.mbufs.begin() + kBatch, cache.mbufs.end());
  cache.count = kBatch;
}

void FramePool::reserve(std::size_t frames) {
  const std::scoped_lock guard(lock_);
  while (frames_ < frames) grow();
}

std::size_t FramePool::frames_in_use() const {
  std::size_t in_use = frames_ - free_.size();
  for (const Cache& cache : std::span(caches_.get(), kCaches)) in_use -= cache.count;
  return in_use;
}

void FramePool::grow() {
  const std::size_t mapped = chunks_.size() * kChunkBytes;
  void* const chunk = mapped < memory_limit()
                          ? ::operator new (kChunkBytes, std::align_val_t{kChunkBytes}, std::nothrow)
                          : nullptr;
  if (chunk == nullptr)
    throw RunError(
        fmt::format("out of memory with {} frames ({}) in the fabric; try smaller buffers, or no verify",
                    frames_, approximate_size(static_cast<Bytes>(mapped))));
  chunks_.push_back(chunk);
  madvise(chunk, kChunkBytes, MADV_HUGEPAGE);
  frames_ += kChunkBytes / stride_;
  free_.reserve(std::bit_ceil(frames_));  // freeing a frame must never need memory
  // The last first, so that they are handed out in the order of their addresses.
  for (std::size_t index = kChunkBytes / stride_; index-- > 0;) {
    auto* const mbuf = new (static_cast<char*>(chunk) + index * stride_) rte_mbuf{};
    mbuf->buf_addr = mbuf + 1;
    mbuf->buf_len = static_cast<std::uint16_t>(stride_ - sizeof(rte_mbuf));
    mbuf->buf_iova = reinterpret_cast<std::uintptr_t>(this);
    free_.push_back(mbuf);
  }
  ASAN_POISON_MEMORY_REGION(chunk, kChunkBytes);
}

}  // namespace sluice
