#pragma once

#include "testbed/bench/device.hpp"
#include "testbed/bench/device_pools.hpp"
#include "testbed/fabric/live_port.hpp"
#include "wire/address.hpp"
#include "wire/port_counters.hpp"

namespace sluice {

/// A DPDK device as one end of a host's cable. Frames from other devices pass without a copy.
class DevicePort final : public LivePort {
 public:
  struct Config {
    HostId host;
    Time pipeline_delay;  ///< of the node behind it
    bool tunnels_pauses;  ///< those that it sends; it always understands a tunnelled one
  };

  DevicePort(Device& device, DevicePools& pools, const Config& config)
      : device_(device), pools_(pools), config_(config) {}

  std::size_t receive(std::span<TimedFrame> into, Time now) override;
  /// While the link is down it takes all. They count as drops, unless the peer has yet to come at all.
  std::size_t send(std::span<TimedFrame> frames) override;

  [[nodiscard]] const PortCounters& counters() const { return counters_; }

 private:
  bool make_sendable(TimedFrame& frame);

  Device& device_;
  DevicePools& pools_;
  Config config_;
  PortCounters counters_;
  bool has_been_up_ = false;
};

}  // namespace sluice
