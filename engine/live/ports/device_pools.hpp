#pragma once

#include <memory>

#include "engine/live/ports/device_spec.hpp"
#include "wire/frame.hpp"
#include "wire/zeroed_frames.hpp"

namespace sluice {

/// The mbufs that devices on one NUMA node can read and write. They lie in EAL's memory, which FramePool's do
/// not.
class DevicePools {
 public:
  struct Size {
    unsigned received;  ///< frames from devices, wherever in the fabric they wait
    unsigned sent;      ///< copies on their way out
    Bytes room;
    /// Mbufs cross pages, which af_xdp needs and a PCI device may not allow. With one to a small page, all
    /// their headers would fall into one set of the cache.
    bool is_packed = false;
    unsigned reserve = 0;  ///< of `received`: for what still comes after the neighbours are paused

    /// For a tool that keeps no frame.
    static Size for_one_core(std::span<const DeviceSpec> specs);
    [[nodiscard]] Bytes memory() const;
  };

  /// Throws InputError.
  DevicePools(const Size& size, int socket);

  [[nodiscard]] rte_mempool* receive_pool() const { return received_.get(); }

  /// Whether the receive pool is down to its reserve. It takes a while to count.
  [[nodiscard]] bool is_running_out() const;

  /// For ZeroedFrames.
  [[nodiscard]] rte_mempool* zeroed_pool() const { return zeroed_.get(); }

  /// For a device to send; empty if there is no mbuf for it now.
  Frame copy_for_device(std::span<const std::uint8_t> bytes);

  /// Exact only while no lcore uses the pools.
  [[nodiscard]] std::size_t frames_in_use() const;
  [[nodiscard]] std::size_t received_in_use() const;

 private:
  struct FreePool {
    void operator()(rte_mempool* pool) const;
  };
  using Pool = std::unique_ptr<rte_mempool, FreePool>;

  unsigned reserve_;
  Pool received_;
  Pool copies_;
  Pool zeroed_;
};

}  // namespace sluice
