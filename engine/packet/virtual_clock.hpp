#pragma once

#include "engine/packet/peers.hpp"
#include "engine/run_monitor.hpp"

namespace sluice {

struct VirtualClockOptions {
  /// Cuts each window into this many. The results must not change.
  int window_divisor = 1;
  Tap tap{};
  ProgressObserver observer{};
  Peers* peers = nullptr;  ///< if the fabric is divided among processes; the first ends up with all its nodes
};

/// Runs the fabric as fast as its cores can, skipping idle time.
Outcome run_on_virtual_clock(Fabric& fabric, const VirtualClockOptions& options = {});

}  // namespace sluice
