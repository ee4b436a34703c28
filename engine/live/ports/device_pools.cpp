#include "engine/live/ports/device_pools.hpp"

#include <fmt/format.h>
#include <rte_errno.h>
#include <rte_mbuf.h>

#include <cstring>

#include "core/error.hpp"
#include "wire/frame_pool.hpp"

namespace sluice {
namespace {

constexpr unsigned kCacheSize = 256;

rte_mempool* make_pool(const char* purpose, unsigned frames, Bytes room, int socket) {
  rte_mempool* const pool =
      rte_pktmbuf_pool_create(fmt::format("{}{}", purpose, socket).c_str(), frames, kCacheSize, 0,
                              static_cast<std::uint16_t>(room + RTE_PKTMBUF_HEADROOM), socket);
  if (pool != nullptr) return pool;
  throw InputError(fmt::format("DPDK could not make {} mbufs: {}; give it more memory with -- -m MEGABYTES",
                               frames, rte_strerror(rte_errno)));
}

}  // namespace

Bytes DevicePools::Size::memory() const {
  // Without hugepages an mbuf may take whole pages.
  constexpr Bytes kOverhead = 512;
  return (received + 2 * sent) * ((room + kOverhead) / (4 * kKiB) + 1) * 4 * kKiB;
}

void DevicePools::FreePool::operator()(rte_mempool* pool) const { rte_mempool_free(pool); }

DevicePools::DevicePools(const Size& size, int socket)
    : received_(make_pool("received", size.received, size.room, socket)),
      copies_(make_pool("copies", size.sent, size.room, socket)),
      zeroed_(make_pool("zeroed", size.sent, size.room, socket)) {
  ZeroedFrames::clear(zeroed_.get());
}

Frame DevicePools::copy_for_device(std::span<const std::uint8_t> bytes) {
  Frame copy(rte_pktmbuf_alloc(copies_.get()));
  if (copy)
    std::memcpy(rte_pktmbuf_append(copy.mbuf(), static_cast<std::uint16_t>(bytes.size())), bytes.data(),
                bytes.size());
  return copy;
}

std::size_t DevicePools::frames_in_use() const {
  return rte_mempool_in_use_count(received_.get()) + rte_mempool_in_use_count(copies_.get()) +
         rte_mempool_in_use_count(zeroed_.get());
}

}  // namespace sluice
