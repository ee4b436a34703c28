#pragma once

#include "cc/controller.hpp"
#include "wire/format/priority.hpp"

namespace sluice {

/// What a switch port's automatic thresholds are worked out from. It follows from the flows that may cross
/// the port.
struct PortScale {
  Time base_rtt = 12us;  ///< their longest
  Bytes largest_frame = 0;
  PerPriority<Marking> marking{};
  PriorityMask trimmable = ~PriorityMask{0};  ///< the queues that an automatic queue_limit is for

  /// A waiting frame or two are no congestion.
  [[nodiscard]] Bytes least_to_mark() const { return 3 * largest_frame; }
  /// The bandwidth-delay product, but enough that NSCC's marking, which starts at a fifth, fits in it.
  [[nodiscard]] Bytes bdp(Rate rate) const { return std::max(rate.bytes_in(base_rtt), 5 * least_to_mark()); }
};

}  // namespace sluice
