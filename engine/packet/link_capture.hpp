#pragma once

#include "engine/engine.hpp"
#include "engine/packet/fabric.hpp"
#include "pcap/recorder.hpp"

namespace sluice {

/// Records what crosses some links of one run. Each direction is an interface in the file.
class LinkCapture {
 public:
  enum class Clock { kVirtual, kLive, kWall };

  /// `now` is the fabric's time, if it is running already.
  LinkCapture(const Experiment& experiment, const CaptureSettings& settings, Clock clock, Time now = {});

  /// For FabricOptions. This must outlive the run.
  [[nodiscard]] std::function<Tap()> taps();
  CaptureCounts finish() { return recorder_.finish(); }

 private:
  std::vector<std::vector<std::uint32_t>> interface_of_;  // by node and port; empty for a node without any
  Recorder recorder_;
};

}  // namespace sluice
