#pragma once

#include "engine/packet/link_capture.hpp"

namespace sluice {

/// What the packet engines share: it builds a fabric with its capture, has `drive` run it, and takes the
/// record.
RunRecord run_fabric(const Experiment& experiment, FabricOptions options, const Recording& recording,
                     LinkCapture::Clock clock, const std::function<Outcome(Fabric&)>& drive);

}  // namespace sluice
