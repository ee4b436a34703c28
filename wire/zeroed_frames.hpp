#pragma once

#include "wire/frame.hpp"
#include "wire/roce_builder.hpp"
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

  // Both give an empty frame if there is no mbuf now.
  Frame whole(const rte_mbuf* header_only);
  /// Of the last header template that was prepared.
  Frame whole(const RoceBuilder::HeaderTemplate& header_template, Psn psn, std::uint64_t address);
  void prepare(const RoceBuilder::HeaderTemplate& header_template) {
    prefix_ = &icrc_.prefix_of(header_template.headers(), header_template.layout);
  }

 private:
  Frame allocate(std::uint32_t size, std::uint32_t header_size);
  void seal(const Frame& frame, std::size_t header_size, Layout layout) const;

  rte_mempool* pool_;
  const ZeroPayloadIcrc::Prefix* prefix_ = nullptr;
  ZeroPayloadIcrc icrc_;
};

}  // namespace sluice
