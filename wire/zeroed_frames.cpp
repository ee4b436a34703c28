#include "wire/zeroed_frames.hpp"

#include <rte_mbuf.h>

#include "wire/icrc.hpp"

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
  header_at<Icrc>(bytes.data(), bytes.size() - kIcrcSize) =
      icrc_.finish(*prefix_, bytes.first(header_size), layout);
  write_udp_checksum(bytes, layout);
}

Frame ZeroedFrames::whole(const rte_mbuf* header_only) {
  const std::span<const std::uint8_t> headers = stored_bytes(header_only);
  Frame frame = allocate(header_only->pkt_len, header_only->data_len);
  if (!frame) return frame;
  const Layout layout = parse_layout(headers);
  prefix_ = &icrc_.prefix_of(headers, layout);
  std::ranges::copy(headers, frame.data());
  seal(frame, headers.size(), layout);
  return frame;
}

[[gnu::flatten]] std::size_t ZeroedFrames::fill(std::span<TimedFrame> run,
                                                const RoceBuilder::HeaderTemplate& headers,
                                                RoceBuilder::Place& place, std::uint64_t payload_size) {
  prefix_ = &icrc_.prefix_of(headers.headers(), headers.layout);
  std::size_t filled = 0;
  for (; filled < run.size(); ++filled, place.advance(payload_size)) {
    Frame frame = allocate(headers.size, headers.header_size);
    if (!frame) break;
    headers.write(frame.data(), place);
    seal(frame, headers.header_size, headers.layout);
    run[filled].give(std::move(frame));
  }
  return filled;
}

}  // namespace sluice
