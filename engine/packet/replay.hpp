// Sends a capture's frames through a fabric's switches, on the virtual clock.
#pragma once

#include <map>

#include "engine/run_monitor.hpp"
#include "pcap/capture_file.hpp"

namespace sluice {

struct ReplayCounts {
  std::int64_t sent = 0;
  std::int64_t delivered = 0;
  std::int64_t padded = 0;                      ///< with zeros, where a snap length had cut them
  std::map<std::string, std::int64_t> skipped;  ///< by the reason
  std::vector<std::string> hosts;               ///< which address became which
};

/// The next frame, with its time from the start of the replay; nothing at the end.
using FrameSource = std::function<std::optional<std::pair<CapturedFrame, LinkType>>()>;

/// Each frame leaves its sender's host at its time, or when pauses and those ahead of it allow. Hosts answer
/// nothing. The fabric must have no jobs. Throws InputError.
Outcome replay_through(Fabric& fabric, const FrameSource& next, const std::function<bool()>& goes_on,
                       ReplayCounts& counts);

}  // namespace sluice
