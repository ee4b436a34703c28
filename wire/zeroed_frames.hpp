#pragma once

#include "wire/roce_builder.hpp"
#include "wire/timed_frame.hpp"
#include "wire/zero_payload_icrc.hpp"

struct rte_mempool;

namespace sluice {

/// Spells header-only frames out for a device, in mbufs that are zero already: a payload is neither written
/// nor read. Each lcore needs its own, but they may share the pool.
class ZeroedFrames {
 public:
  /// Once for a new pool. Nothing else may allocate from it, or write to its frames.
  static void clear(rte_mempool* pool);

  explicit ZeroedFrames(rte_mempool* pool) : pool_(pool) {}

  /// Empty if there is no mbuf now.
  Frame whole(const rte_mbuf* header_only);
  /// Gives the departures their frames from `place` on, and advances that. Says for how many it had mbufs.
  std::size_t fill(std::span<TimedFrame> run, const RoceBuilder::HeaderTemplate& headers,
                   RoceBuilder::Place& place, std::uint64_t payload_size);

 private:
  static void fit(rte_mbuf* mbuf, std::uint32_t size, std::uint32_t header_size);
  void write_plain(std::span<rte_mbuf* const> mbufs, const RoceBuilder::HeaderTemplate& headers,
                   Sequence sequence) const;
  void seal(std::span<std::uint8_t> bytes, std::size_t header_size, Layout layout) const;

  rte_mempool* pool_;
  const ZeroPayloadIcrc::Prefix* prefix_ = nullptr;
  ZeroPayloadIcrc icrc_;
};

}  // namespace sluice
