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

/// What the last frame in a zeroed mbuf wrote there.
struct Footprint {
  std::uint32_t header_size = 0;
  std::uint32_t icrc_offset = 0;

  bool operator==(const Footprint&) const = default;
  static Footprint& of(rte_mbuf* mbuf) { return *static_cast<Footprint*>(rte_mbuf_to_priv(mbuf)); }
};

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
      zeroed_(make_pool("zeroed", size.sent, size.room, socket, sizeof(Footprint))) {
  const auto clear = [](rte_mempool*, void*, void* object, unsigned) {
    auto* const mbuf = static_cast<rte_mbuf*>(object);
    std::memset(mbuf->buf_addr, 0, mbuf->buf_len);
    Footprint::of(mbuf) = {};
  };
  rte_mempool_obj_iter(zeroed_.get(), clear, nullptr);
}

Frame DevicePools::copy_for_device(const rte_mbuf* original, ZeroPayloadIcrc& icrc) {
  const std::span<const std::uint8_t> stored = stored_bytes(original);
  const std::uint32_t size = original->pkt_len;
  const bool is_hollow = stored.size() != size;
  Frame copy(rte_pktmbuf_alloc(is_hollow ? zeroed_.get() : copies_.get()));
  if (!copy) return copy;
  copy.mbuf()->pkt_len = size;
  copy.mbuf()->data_len = static_cast<std::uint16_t>(size);
  std::uint8_t* const data = copy.data();
  if (!is_hollow) {
    std::memcpy(data, stored.data(), size);
    return copy;
  }
  const Footprint footprint{static_cast<std::uint32_t>(stored.size()), size - kIcrcSize};
  if (Footprint& last = Footprint::of(copy.mbuf()); last != footprint) {
    std::memset(data, 0, last.header_size);
    std::memset(data + last.icrc_offset, 0, kIcrcSize);
    last = footprint;
  }
  const Layout layout = parse_layout(stored);
  std::memcpy(data, stored.data(), stored.size());
  store_raw(data + footprint.icrc_offset, htole32(icrc.compute(stored, layout)));
  write_udp_checksum(copy.stored(), layout);
  return copy;
}

std::size_t DevicePools::frames_in_use() const {
  return rte_mempool_in_use_count(received_.get()) + rte_mempool_in_use_count(copies_.get()) +
         rte_mempool_in_use_count(zeroed_.get());
}

}  // namespace sluice
