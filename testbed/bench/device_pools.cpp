#include "testbed/bench/device_pools.hpp"

#include <fmt/format.h>
#include <rte_errno.h>
#include <rte_mbuf.h>

#include <cstring>

#include "core/error.hpp"
#include "wire/frame_pool.hpp"
#include "wire/icrc.hpp"
#include "wire/roce.hpp"

namespace sluice {
namespace {

constexpr unsigned kCacheSize = 256;

/// Where the last frame in a zeroed mbuf had its ICRC.
std::uint64_t& last_icrc_offset(rte_mbuf* mbuf) {
  return *static_cast<std::uint64_t*>(rte_mbuf_to_priv(mbuf));
}

rte_mempool* make_pool(const char* purpose, unsigned frames, Bytes room, int socket,
                       std::uint16_t private_size = 0) {
  rte_mempool* const pool =
      rte_pktmbuf_pool_create(fmt::format("{}{}", purpose, socket).c_str(), frames, kCacheSize, private_size,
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
      zeroed_(make_pool("zeroed", size.sent, size.room, socket, sizeof(std::uint64_t))) {
  const auto clear = [](rte_mempool*, void*, void* object, unsigned) {
    auto* const mbuf = static_cast<rte_mbuf*>(object);
    std::memset(mbuf->buf_addr, 0, mbuf->buf_len);
    last_icrc_offset(mbuf) = 0;
  };
  rte_mempool_obj_iter(zeroed_.get(), clear, nullptr);
}

Frame DevicePools::copy_for_device(const rte_mbuf* original) {
  const bool is_hollow = original->data_len != original->pkt_len;
  Frame copy(rte_pktmbuf_alloc(is_hollow ? zeroed_.get() : copies_.get()));
  if (!copy) return copy;
  copy.mbuf()->pkt_len = original->pkt_len;
  copy.mbuf()->data_len = static_cast<std::uint16_t>(original->pkt_len);
  const std::span<const std::uint8_t> stored = stored_bytes(original);
  if (is_hollow) {
    std::memset(copy.data() + last_icrc_offset(copy.mbuf()), 0, kIcrcSize);
    std::memset(copy.data(), 0, FramePools::kSmallCapacity);
  }
  std::memcpy(copy.data(), stored.data(), stored.size());
  if (!is_hollow) return copy;

  const Layout layout = parse_layout(stored);
  const std::size_t icrc_offset = last_icrc_offset(copy.mbuf()) = original->pkt_len - kIcrcSize;
  store_raw(copy.data() + icrc_offset, htole32(icrc_.compute(stored, layout, stored.size())));
  write_udp_checksum(copy.stored(), layout);
  return copy;
}

}  // namespace sluice
