#pragma once

#include "engine/packet/replay_engine.hpp"

namespace sluice {

/// Sends Ethernet frames out of a DPDK device as they are, each at its time on the wall clock. It starts EAL.
/// Throws InputError or RunError.
ReplayCounts replay_out_of(const std::string& device, std::vector<std::string> eal_arguments,
                           Bytes largest_frame, const FrameSource& next,
                           const std::function<bool()>& goes_on);

}  // namespace sluice
