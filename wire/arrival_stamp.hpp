// When a frame came from a device. A node's own time lags that whenever its lcore is catching up.
#pragma once

#include "wire/frame.hpp"

namespace sluice {

struct ArrivalStamp {
  Time at;
  bool is_by_nic;  ///< or else the lcore read its clock

  /// It lives in a field of the mbuf that only transmit offloads use.
  static ArrivalStamp of(const rte_mbuf& mbuf) {
    return {Time{static_cast<std::int64_t>(mbuf.tx_offload >> 1U)}, (mbuf.tx_offload & 1U) != 0};
  }
  void put_in(rte_mbuf& mbuf) const {
    mbuf.tx_offload = static_cast<std::uint64_t>(at.count()) << 1U | (is_by_nic ? 1U : 0U);
  }
};

}  // namespace sluice
