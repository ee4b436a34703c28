#include "engine/live/ports/device_clock.hpp"

#include <rte_cycles.h>
#include <rte_ethdev.h>
#include <rte_mbuf_dyn.h>

#include <thread>

#include "engine/packet/lcores/eal.hpp"
#include "wire/arrival_stamp.hpp"

// DPDK 22.11 calls rte_eth_read_clock() experimental.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace sluice {

Time device_time() {
  static const double kPicosecondsPerCycle = 1e12 / tsc_hz();
  static const std::uint64_t kStart = rte_rdtsc();
  return Time{static_cast<std::int64_t>(static_cast<double>(rte_rdtsc() - kStart) * kPicosecondsPerCycle)};
}

bool ArrivalClock::can_use_nic(std::uint16_t device) {
  rte_eth_dev_info info{};
  std::uint64_t ticks = 0;
  return rte_eth_dev_info_get(device, &info) == 0 &&
         (info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_TIMESTAMP) != 0 &&
         rte_eth_read_clock(device, &ticks) == 0;
}

ArrivalClock::ArrivalClock(std::uint16_t device, bool uses_nic) : device_(device) {
  (void)device_time();  // its first call takes a while
  if (!uses_nic || rte_mbuf_dyn_rx_timestamp_register(&stamp_offset_, &stamp_flag_) != 0) return;
  first_ = read_nic();
  // DPDK does not tell how fast a NIC's clock ticks. After this, two readings do.
  std::this_thread::sleep_for(20ms);
}

std::optional<ArrivalClock::Reading> ArrivalClock::read_nic() const {
  // An interruption between the two clocks would shift every stamp of the burst.
  for (int tries = 0; tries < 8; ++tries) {
    const Time before = device_time();
    std::uint64_t ticks = 0;
    if (rte_eth_read_clock(device_, &ticks) != 0) break;
    if (const Time took = device_time() - before; took < 3us) return Reading{before + took / 2, ticks};
  }
  return std::nullopt;
}

/// Only a frame's age comes from the NIC's clock, so the two clocks may drift apart.
void ArrivalClock::stamp(std::span<rte_mbuf* const> frames) const {
  const std::optional<Reading> nic = first_ ? read_nic() : std::nullopt;
  const Time now = device_time();
  for (rte_mbuf* const mbuf : frames) {
    if (!nic || !first_ || nic->ticks == first_->ticks || (mbuf->ol_flags & stamp_flag_) == 0) {
      ArrivalStamp{now, false}.put_in(*mbuf);
      continue;
    }
    const auto age =
        static_cast<std::int64_t>(nic->ticks - *RTE_MBUF_DYNFIELD(mbuf, stamp_offset_, std::uint64_t*));
    const double tick =
        static_cast<double>((nic->at - first_->at).count()) / static_cast<double>(nic->ticks - first_->ticks);
    const Time at = nic->at - Time{static_cast<std::int64_t>(static_cast<double>(age) * tick)};
    ArrivalStamp{later(at, {}), true}.put_in(*mbuf);
  }
}

}  // namespace sluice

#pragma GCC diagnostic pop
