// Sends a capture's frames through a fabric's switches, on the virtual clock.
#pragma once

#include <map>

#include "engine/engine.hpp"
#include "pcap/capture_file.hpp"

namespace sluice {

/// The next frame, with its time from the start of the replay; nothing at the end.
using FrameSource = std::function<std::optional<std::pair<CapturedFrame, LinkType>>()>;

/// Each frame leaves its sender's host at its time, or when pauses and those ahead of it allow. Hosts answer
/// nothing, and the experiment must have no jobs.
class ReplayEngine final : public Engine {
 public:
  /// Starts EAL if it is not running.
  explicit ReplayEngine(FrameSource frames);

  RunRecord run(const Experiment& experiment, const Recording& recording, Observer& observer) override;

 private:
  FrameSource frames_;
};

}  // namespace sluice
