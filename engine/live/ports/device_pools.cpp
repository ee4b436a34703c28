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

rte_mempool* make_pool(const char* purpose, unsigned frames, const DevicePools::Size& size, int socket) {
  rte_pktmbuf_pool_private layout{static_cast<std::uint16_t>(size.room + RTE_PKTMBUF_HEADROOM), 0, 0};
  rte_mempool* const pool = rte_mempool_create(
      fmt::format("{}{}", purpose, socket).c_str(), frames, sizeof(rte_mbuf) + layout.mbuf_data_room_size,
      kCacheSize, sizeof layout, rte_pktmbuf_pool_init, &layout, rte_pktmbuf_init, nullptr, socket,
      size.is_packed ? RTE_MEMPOOL_F_NO_IOVA_CONTIG : 0);
  if (pool != nullptr) return pool;
  throw InputError(fmt::format("DPDK could not make {} mbufs: {}; give it more memory with -- -m MEGABYTES",
                               frames, rte_strerror(rte_errno)));
}

}  // namespace

DevicePools::Size DevicePools::Size::for_one_core(std::span<const DeviceSpec> specs) {
  constexpr unsigned kUnderWay = 4 * kCacheSize;
  Size size{kUnderWay, kUnderWay, 0};
  for (const DeviceSpec& spec : specs) {
    // A NIC keeps its receive ring full of mbufs, and most keep a ring of those that they have sent.
    size.received += spec.ring_of_mbufs() + DeviceSpec::kSendRing;
    size.sent += DeviceSpec::kSendRing;
    size.room = std::max(size.room, spec.mbuf_room());
  }
  size.is_packed =
      std::ranges::any_of(specs, &DeviceSpec::is_af_xdp) || std::ranges::none_of(specs, &DeviceSpec::is_pci);
  return size;
}

Bytes DevicePools::Size::memory() const {
  // Without hugepages an mbuf may take whole pages.
  constexpr Bytes kOverhead = 512;
  return (received + 2 * sent) * ((room + kOverhead) / (4 * kKiB) + 1) * 4 * kKiB;
}

void DevicePools::FreePool::operator()(rte_mempool* pool) const { rte_mempool_free(pool); }

DevicePools::DevicePools(const Size& size, int socket)
    : reserve_(size.reserve),
      received_(make_pool("received", size.received, size, socket)),
      copies_(make_pool("copies", size.sent, size, socket)),
      zeroed_(make_pool("zeroed", size.sent, size, socket)) {
  ZeroedFrames::clear(zeroed_.get());
}

bool DevicePools::is_running_out() const { return rte_mempool_avail_count(received_.get()) < reserve_; }

Frame DevicePools::copy_for_device(std::span<const std::uint8_t> bytes) {
  Frame copy(rte_pktmbuf_alloc(copies_.get()));
  if (copy)
    std::memcpy(rte_pktmbuf_append(copy.mbuf(), static_cast<std::uint16_t>(bytes.size())), bytes.data(),
                bytes.size());
  return copy;
}

std::size_t DevicePools::received_in_use() const { return rte_mempool_in_use_count(received_.get()); }

std::size_t DevicePools::frames_in_use() const {
  return received_in_use() + rte_mempool_in_use_count(copies_.get()) +
         rte_mempool_in_use_count(zeroed_.get());
}

}  // namespace sluice
