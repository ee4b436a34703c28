#pragma once

#include <memory>

#include "wire/frame.hpp"
#include "wire/zero_payload_icrc.hpp"

namespace sluice {

/// The mbufs that devices on one NUMA node can read and write. They lie in EAL's memory, which FramePool's do
/// not.
class DevicePools {
 public:
  struct Size {
    unsigned received;  ///< frames from devices, wherever in the fabric they wait
    unsigned sent;      ///< copies on their way out
    Bytes room;

    [[nodiscard]] Bytes memory() const;
  };

  /// Throws InputError.
  DevicePools(const Size& size, int socket);

  [[nodiscard]] rte_mempool* receive_pool() const { return received_.get(); }

  /// A whole copy of a frame that the fabric made, for a device to send; empty if there is no mbuf for it
  /// now. A hollow frame's payload is neither written nor read.
  Frame copy_for_device(const rte_mbuf* original, ZeroPayloadIcrc& icrc);

  /// Exact only while no lcore uses the pools.
  [[nodiscard]] std::size_t frames_in_use() const;

 private:
  struct FreePool {
    void operator()(rte_mempool* pool) const;
  };
  using Pool = std::unique_ptr<rte_mempool, FreePool>;

  Pool received_;
  Pool copies_;
  Pool zeroed_;  // all zeros but for the last frame's headers and ICRC
};

}  // namespace sluice
