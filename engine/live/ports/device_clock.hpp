// The times at which frames pass a device, for the latency of streams.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/units.hpp"

struct rte_mbuf;

namespace sluice {

/// By the TSC, since the first call. EAL must be running.
Time device_time();

/// Gives the frames of one device their ArrivalStamps, in device_time().
class ArrivalClock {
 public:
  /// Before the device is configured: whether it stamps frames by a clock that can be read.
  static bool can_use_nic(std::uint16_t device);

  /// Once it has started.
  ArrivalClock(std::uint16_t device, bool uses_nic);

  void stamp(std::span<rte_mbuf* const> frames) const;

 private:
  struct Reading {
    Time at;
    std::uint64_t ticks;
  };

  [[nodiscard]] std::optional<Reading> read_nic() const;

  std::uint16_t device_;
  std::optional<Reading> first_;  // if it uses the NIC's
  int stamp_offset_ = 0;
  std::uint64_t stamp_flag_ = 0;
};

}  // namespace sluice
