#pragma once

#include <atomic>

#include "engine/live/live_port.hpp"
#include "engine/live/ports/device.hpp"
#include "engine/live/ports/device_pools.hpp"
#include "wire/format/address.hpp"
#include "wire/port/port_counters.hpp"

namespace sluice {

/// One end of a host's cable that is not in this process. By itself, it has nothing plugged in.
class OuterPort : public LivePort {
 public:
  std::size_t receive(std::span<TimedFrame> /*into*/) override { return 0; }
  /// It takes all. They count as drops, but for floods and probes, which only ask whether anyone is there.
  std::size_t send(std::span<TimedFrame> frames) override;

  /// Any thread may ask.
  [[nodiscard]] DropCounts drops() const;

 protected:
  void count_drop(DropCause cause) { ++drops_[static_cast<std::size_t>(cause)]; }

 private:
  std::array<std::atomic<std::int64_t>, kDropCauseNames.size()> drops_{};
};

/// A DPDK device as that end. Frames from other devices pass without a copy.
class DevicePort final : public OuterPort {
 public:
  struct Config {
    HostId host;
    bool tunnels_pauses;  ///< those that it sends; it always understands a tunnelled one
  };

  DevicePort(Device& device, DevicePools& pools, const Config& config)
      : device_(device), pools_(pools), config_(config), zeroed_(pools.zeroed_pool()) {
    lead_to(device.cable());
  }

  std::size_t receive(std::span<TimedFrame> into) override;
  std::size_t send(std::span<TimedFrame> frames) override;

  [[nodiscard]] bool tunnels_pauses() const { return config_.tunnels_pauses; }

 private:
  bool make_sendable(TimedFrame& frame);
  std::size_t send_counting_oversize(std::span<rte_mbuf*> mbufs);

  Device& device_;
  DevicePools& pools_;
  Config config_;
  ZeroedFrames zeroed_;
  Bytes kernels_mtu_ = device_.spec().is_af_packet() ? Device::largest_mtu_of(device_.spec()) : 0;
  std::size_t since_pool_check_ = 0;  // polls and frames
};

}  // namespace sluice
