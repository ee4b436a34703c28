#include "wire/frame_pool.hpp"

#include <fmt/format.h>
#include <rte_errno.h>
#include <rte_mbuf.h>
#include <rte_mempool.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cerrno>
#include <mutex>
#include <vector>

#include "core/error.hpp"
#include "core/quantity.hpp"

namespace sluice {

/// The mempool's backing store. DPDK's own stores allocate for the pool's final size at the start; this stack
/// grows with it. The per-lcore caches in front of it make the lock rare.
struct FramePool::Store {
  struct Lock {
    rte_spinlock_t spinlock{};
    void lock() { rte_spinlock_lock(&spinlock); }
    void unlock() { rte_spinlock_unlock(&spinlock); }
  };

  Lock stack_lock;
  std::vector<void*> stack;
  std::mutex growth_lock;
  std::size_t mapped_bytes = 0;
};

namespace {

constexpr const char* kOpsName = "sluice_growing";
constexpr unsigned kMostFrames = 1U << 30U;
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
// Every input makes new pools.
constexpr unsigned kCacheSize = 0;
constexpr std::size_t kChunkBytes = 32 * kKiB;
#else
constexpr unsigned kCacheSize = 256;
constexpr std::size_t kChunkBytes = 2 * kMiB;  // one transparent huge page
#endif

FramePool::Store& store_of(const rte_mempool* mempool) {
  return *static_cast<FramePool::Store*>(mempool->pool_config);
}

int push_objects(rte_mempool* mempool, void* const* objects, unsigned count) {
  FramePool::Store& store = store_of(mempool);
  const std::scoped_lock guard(store.stack_lock);
  store.stack.insert(store.stack.end(), objects, objects + count);
  return 0;
}

int pop_objects(rte_mempool* mempool, void** objects, unsigned count) {
  FramePool::Store& store = store_of(mempool);
  const std::scoped_lock guard(store.stack_lock);
  if (store.stack.size() < count) return -ENOBUFS;
  std::copy(store.stack.end() - count, store.stack.end(), objects);
  store.stack.resize(store.stack.size() - count);
  return 0;
}

unsigned count_objects(const rte_mempool* mempool) {
  FramePool::Store& store = store_of(mempool);
  const std::scoped_lock guard(store.stack_lock);
  return static_cast<unsigned>(store.stack.size());
}

/// Makes each new object an mbuf before the helper hands it to the store, where another lcore could take it.
int populate(rte_mempool* mempool, unsigned most, void* address, rte_iova_t iova, std::size_t length,
             rte_mempool_populate_obj_cb_t* enrol, void* enrol_argument) {
  struct Enrolment {
    rte_mempool_populate_obj_cb_t* function;
    void* argument;
  } enrolment{enrol, enrol_argument};
  const auto initialise = [](rte_mempool* pool, void* opaque, void* object, rte_iova_t object_iova) {
    const auto* outer = static_cast<const Enrolment*>(opaque);
    outer->function(pool, outer->argument, object, object_iova);
    rte_pktmbuf_init(pool, nullptr, object, 0);
    static_cast<rte_mbuf*>(object)->data_off = 0;
  };
  return rte_mempool_op_populate_helper(mempool, 0, most, address, iova, length, initialise, &enrolment);
}

/// DPDK has 16 places for stores, and its drivers take most when EAL loads them, so this claims one first.
const int kOpsIndex = []() noexcept {
  rte_mempool_ops ops{};
  std::string_view(kOpsName).copy(&ops.name[0], sizeof ops.name - 1);
  ops.alloc = [](rte_mempool*) { return 0; };
  ops.enqueue = push_objects;
  ops.dequeue = pop_objects;
  ops.get_count = count_objects;
  ops.populate = populate;
  return rte_mempool_register_ops(&ops);
}();

void release_chunk(rte_mempool_memhdr* /*header*/, void* chunk) {
  ASAN_UNPOISON_MEMORY_REGION(chunk, kChunkBytes);
  ::operator delete (chunk, std::align_val_t{kChunkBytes});
}

std::size_t memory_limit() {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE)) /
         2;
}

}  // namespace

void Frame::free_mbuf(rte_mbuf* mbuf) noexcept {
  // rte_pktmbuf_free() reads the descriptor's second cache line, which the usual frame never needs.
  if (mbuf->nb_segs != 1 || !RTE_MBUF_DIRECT(mbuf) || rte_mbuf_refcnt_read(mbuf) != 1) [[unlikely]] {
    rte_pktmbuf_free(mbuf);
    return;
  }
  rte_mempool* const mempool = mbuf->pool;
  // ASan sees nothing inside a mempool unless it is told.
  ASAN_POISON_MEMORY_REGION(mbuf, FramePool::made(mbuf) ? mempool->elt_size : 0);
  rte_mempool_put(mempool, mbuf);
}

FramePool::FramePool(Bytes capacity) : store_(std::make_unique<Store>()) {
  static std::atomic<unsigned> pools_made = 0;
  const auto room = static_cast<std::uint16_t>(RTE_CACHE_LINE_ROUNDUP(capacity));
  mempool_ = rte_mempool_create_empty(fmt::format("frames{}", pools_made++).c_str(), kMostFrames,
                                      sizeof(rte_mbuf) + room, kCacheSize, sizeof(rte_pktmbuf_pool_private),
                                      SOCKET_ID_ANY, RTE_MEMPOOL_F_NO_SPREAD | RTE_MEMPOOL_F_NO_IOVA_CONTIG);
  if (mempool_ == nullptr || kOpsIndex < 0 ||
      rte_mempool_set_ops_byname(mempool_, kOpsName, store_.get()) != 0) {
    const std::string cause = rte_strerror(rte_errno);
    rte_mempool_free(mempool_);
    throw RunError("DPDK could not make an mbuf pool: " + cause);
  }
  rte_pktmbuf_pool_private layout{.mbuf_data_room_size = room, .mbuf_priv_size = 0, .flags = 0};
  rte_pktmbuf_pool_init(mempool_, &layout);
}

FramePool::~FramePool() { rte_mempool_free(mempool_); }

Frame FramePool::allocate(Bytes size, Bytes stored) {
  void* object = nullptr;
  while (rte_mempool_get(mempool_, &object) != 0) [[unlikely]] {
      grow();
    }
  ASAN_UNPOISON_MEMORY_REGION(object, mempool_->elt_size);
  auto* const mbuf = static_cast<rte_mbuf*>(object);
  // Most frames are as long as the mbuf's last. Not writing then leaves the descriptor in every core's cache.
  if (mbuf->pkt_len != size || mbuf->data_len != stored) {
    mbuf->pkt_len = static_cast<std::uint32_t>(size);
    mbuf->data_len = static_cast<std::uint16_t>(stored);
  }
  return Frame(mbuf);
}

bool FramePool::made(const rte_mbuf* mbuf) { return mbuf->pool->ops_index == kOpsIndex; }

void FramePool::reserve(std::size_t frames) {
  while (mempool_->populated_size < frames) grow();
}

std::size_t FramePool::frames_in_use() const {
  return mempool_->populated_size - rte_mempool_avail_count(mempool_);
}

void FramePool::grow() {
  const std::scoped_lock guard(store_->growth_lock);
  void* const chunk = store_->mapped_bytes < memory_limit()
                          ? ::operator new (kChunkBytes, std::align_val_t{kChunkBytes}, std::nothrow)
                          : nullptr;
  if (chunk != nullptr) {
    madvise(chunk, kChunkBytes, MADV_HUGEPAGE);
    {
      // Freeing a frame must never need memory.
      const std::scoped_lock stack_guard(store_->stack_lock);
      store_->stack.reserve(std::bit_ceil(mempool_->populated_size + kChunkBytes / mempool_->elt_size));
    }
    if (rte_mempool_populate_iova(mempool_, static_cast<char*>(chunk), RTE_BAD_IOVA, kChunkBytes,
                                  release_chunk, chunk) > 0) {
      store_->mapped_bytes += kChunkBytes;
      return;
    }
    release_chunk(nullptr, chunk);
  }
  throw RunError(
      fmt::format("out of memory with {} frames ({}) in the fabric; try smaller buffers, or no verify",
                  mempool_->populated_size, approximate_size(static_cast<Bytes>(store_->mapped_bytes))));
}

}  // namespace sluice
