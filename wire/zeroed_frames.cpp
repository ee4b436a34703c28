#include "wire/zeroed_frames.hpp"

#include <rte_mbuf.h>

#include "wire/icrc.hpp"

namespace sluice {
namespace {

/// An mbuf keeps its last frame's length. This keeps that of its headers, in a field that only reception
/// uses.
std::uint32_t& header_size_of(rte_mbuf* mbuf) { return mbuf->hash.fdir.hi; }

/// The ICRC, and any padding that a stream's frame has after it.
constexpr std::uint32_t kTail = kIcrcSize + 4;

}  // namespace

void ZeroedFrames::clear(rte_mempool* pool) {
  const auto clear_one = [](rte_mempool*, void*, void* object, unsigned) {
    auto* const mbuf = static_cast<rte_mbuf*>(object);
    std::memset(mbuf->buf_addr, 0, mbuf->buf_len);
    mbuf->pkt_len = kTail;
  };
  rte_mempool_obj_iter(pool, clear_one, nullptr);
}

void ZeroedFrames::fit(rte_mbuf* mbuf, std::uint32_t size, std::uint32_t header_size) {
  if (mbuf->pkt_len == size && mbuf->data_len == size && header_size_of(mbuf) == header_size) [[likely]] {
    return;
  }
  auto* const data = rte_pktmbuf_mtod(mbuf, std::uint8_t*);
  std::memset(data, 0, header_size_of(mbuf));
  std::memset(data + mbuf->pkt_len - kTail, 0, kTail);
  mbuf->pkt_len = size;
  mbuf->data_len = static_cast<std::uint16_t>(size);
  header_size_of(mbuf) = header_size;
}

void ZeroedFrames::seal(std::span<std::uint8_t> bytes, std::size_t header_size, Layout layout) const {
  header_at<Icrc>(bytes.data(), static_cast<std::size_t>(ip_packet_end(bytes.data(), layout)) - kIcrcSize) =
      icrc_.finish(*prefix_, bytes.first(header_size), layout);
  write_udp_checksum(bytes, layout, header_size);
}

Frame ZeroedFrames::whole(const rte_mbuf* header_only) {
  const std::span<const std::uint8_t> headers = stored_bytes(header_only);
  Frame frame(rte_mbuf_raw_alloc(pool_));
  if (!frame) return frame;
  fit(frame.mbuf(), header_only->pkt_len, header_only->data_len);
  const Layout layout = parse_layout(headers);
  prefix_ = &icrc_.prefix_of(headers, layout);
  std::ranges::copy(headers, frame.data());
  seal(frame.stored(), headers.size(), layout);
  return frame;
}

[[gnu::flatten]] std::size_t ZeroedFrames::fill(std::span<TimedFrame> run,
                                                const RoceBuilder::HeaderTemplate& headers,
                                                RoceBuilder::Place& place, std::uint64_t payload_size) {
  prefix_ = &icrc_.prefix_of(headers.headers(), headers.layout);
  const bool is_plain =
      headers.header_size == kPlainLayout.bth + kBthSize && prefix_->through_last_word != nullptr;
  std::array<rte_mbuf*, 64> mbufs;
  std::size_t filled = 0;
  while (filled < run.size()) {
    const std::span<TimedFrame> part = run.subspan(filled, std::min(mbufs.size(), run.size() - filled));
    if (rte_mempool_get_bulk(pool_, reinterpret_cast<void**>(mbufs.data()),
                             static_cast<unsigned>(part.size())) != 0)
      break;
    // Stage by stage, so that the misses overlap: a driver's copies have pushed these mbufs out of the cache.
    for (std::size_t index = 0; index < part.size(); ++index) {
      fit(mbufs[index], headers.size, headers.header_size);
      part[index].give(Frame(mbufs[index]));
    }
    if (is_plain) {
      write_plain(std::span(mbufs).first(part.size()), headers, place.sequence);
      place = {place.sequence + std::ssize(part), place.address + part.size() * payload_size};
    } else {
      for (rte_mbuf* const mbuf : std::span(mbufs).first(part.size())) {
        headers.write(stored_bytes(mbuf).data(), place);
        seal(stored_bytes(mbuf), headers.header_size, headers.layout);
        place.advance(payload_size);
      }
    }
    filled += part.size();
  }
  return filled;
}

/// The commonest frames, whose headers end with the PSN. All that they share stays in registers.
[[gnu::noinline]] void ZeroedFrames::write_plain(std::span<rte_mbuf* const> mbufs,
                                                 const RoceBuilder::HeaderTemplate& headers,
                                                 Sequence sequence) const {
  const auto start = header_at<std::array<std::uint8_t, kCacheLine>>(headers.bytes.data());
  const ZeroPayloadIcrc::Table& table = *prefix_->through_last_word;
  const std::uint32_t crc_register = prefix_->crc_register;
  const std::size_t icrc_at = headers.size - kIcrcSize;
  for (const rte_mbuf* const mbuf : mbufs) {
    std::uint8_t* const data = stored_bytes(mbuf).data();
    const Be32 psn = Psn(sequence++).bits();
    std::memcpy(data, start.data(), start.size());
    header_at<Bth>(data, kPlainLayout.bth).psn_word = psn;
    header_at<Icrc>(data, icrc_at) =
        ~ZeroPayloadIcrc::through(table, crc_register ^ header_at<Le32>(psn.data()));
  }
}

}  // namespace sluice
