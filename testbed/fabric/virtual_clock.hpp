#pragma once

#include "testbed/fabric/referee.hpp"
#include "testbed/fabric/window_loop.hpp"

namespace sluice {

struct VirtualClockOptions {
  /// Cuts each window into this many. The results must not change.
  int window_divisor = 1;
  Tap tap{};
  ProgressObserver observer{};
};

/// Runs the fabric as fast as this thread can, skipping idle time.
Outcome run_on_virtual_clock(Fabric& fabric, const VirtualClockOptions& options = {});

}  // namespace sluice
