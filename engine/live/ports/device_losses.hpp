#pragma once

#include <set>
#include <vector>

#include "engine/live/ports/driver_traits.hpp"
#include "engine/live/ports/kernel_interface.hpp"
#include "wire/port/port_counters.hpp"

namespace sluice {

/// This process's sockets of one family.
std::set<int> open_sockets(int family);

/// The frames that a device lost, by cause. Each driver keeps some in its own counters, and some elsewhere.
class DeviceLosses {
 public:
  struct Sources {
    std::uint16_t device;
    DriverTraits driver;
    int socket = -1;  ///< af_packet's or af_xdp's
    std::optional<KernelInterface> interface {};
    std::size_t slots = 0;  ///< in each of af_packet's two rings
    std::size_t slot_size = 0;
  };

  /// Counts from now on.
  explicit DeviceLosses(const Sources& sources);

  /// `was_down` tells whether the link was down at any time since the last call.
  const DropCounts& read(bool was_down);

  /// While the link is down. af_packet would keep what it was given for ever, and send it when the link
  /// returns.
  void discard_unsent();

 private:
  /// As the driver and the kernel count, from some time or other.
  struct Readings {
    std::int64_t overflows = 0;
    std::int64_t damaged = 0;
    std::int64_t oversize = 0;
    std::int64_t unsent = 0;
  };

  Readings take_readings();
  [[nodiscard]] std::int64_t extended(const char* name) const;
  std::int64_t socket_overflows();

  Sources sources_;
  std::int64_t packet_socket_drops_ = 0;
  std::int64_t unsent_by_kernel_ = 0;
  Readings last_;
  DropCounts counts_{};
};

}  // namespace sluice
