#include "wire/zeroed_frames.hpp"

#include <rte_mbuf.h>

#include "wire/format/icrc.hpp"

namespace sluice {
namespace {

/// An mbuf keeps its last frame's length. This keeps that of its headers, in a field that only reception
/// uses.
std::uint32_t& header_size_of(rte_mbuf* mbuf) { return mbuf->hash.fdir.hi; }

}  // namespace

void ZeroedFrames::clear(rte_mempool* pool) {
  const auto clear_one = [](rte_mempool*, void*, void* object, unsigned) {
    auto* const mbuf = static_cast<rte_mbuf*>(object);
    std::memset(mbuf->buf_addr, 0, mbuf->buf_len);
    mbuf->pkt_len = kIcrcSize;
  };
  rte_mempool_obj_iter(pool, clear_one, nullptr);
}

Frame ZeroedFrames::allocate(std::uint32_t size, std::uint32_t header_size) {
  rte_mbuf* const mbuf = rte_mbuf_raw_alloc(pool_);
  if (mbuf == nullptr) return {};
  if (mbuf->pkt_len != size || mbuf->data_len != size || header_size_of(mbuf) != header_size) {
    auto* const data = rte_pktmbuf_mtod(mbuf, std::uint8_t*);
    std::memset(data, 0, header_size_of(mbuf));
    std::memset(data + mbuf->pkt_len - kIcrcSize, 0, kIcrcSize);
    mbuf->pkt_len = size;
    mbuf->data_len = static_cast<std::uint16_t>(size);
    header_size_of(mbuf) = header_size;
  }
  return Frame(mbuf);
}

void ZeroedFrames::seal(const Frame& frame, std::size_t header_size, Layout layout) const {
  const std::span<std::uint8_t> bytes = frame.stored();
  store_raw(&bytes[bytes.size() - kIcrcSize],
            htole32(icrc_.finish(*prefix_, bytes.first(header_size), layout)));
  write_udp_checksum(bytes, layout);
}

Frame ZeroedFrames::whole(const rte_mbuf* hollow) {
  const std::span<const std::uint8_t> headers = stored_bytes(hollow);
  Frame frame = allocate(hollow->pkt_len, hollow->data_len);
  if (!frame) return frame;
  const Layout layout = parse_layout(headers);
  prefix_ = &icrc_.prefix_of(headers, layout);
  std::ranges::copy(headers, frame.data());
  seal(frame, headers.size(), layout);
  return frame;
}

Frame ZeroedFrames::whole(const RoceBuilder::Stencil& stencil, Psn psn, std::uint64_t address) {
  Frame frame = allocate(stencil.size, stencil.header_size);
  if (!frame) return frame;
  stencil.write(frame.data(), psn, address);
  seal(frame, stencil.header_size, stencil.layout);
  return frame;
}

}  // namespace sluice
