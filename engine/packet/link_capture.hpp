#pragma once

#include "engine/packet/fabric.hpp"
#include "pcap/recorder.hpp"

namespace sluice {

struct CaptureSettings {
  std::vector<std::string> links;  ///< each is "all", a node, or two with a comma between
  Bytes snap_length = 65535;
  Bytes size_limit = 1000 * kMB;

  /// Both directions of each. Throws InputError.
  [[nodiscard]] std::vector<LinkEnd> ends_in(const Topology& topology) const;
};

/// Records what crosses some links of one run. Each direction is an interface in the file.
class LinkCapture {
 public:
  enum class Clock { kVirtual, kLive, kWall };

  LinkCapture(const Experiment& experiment, const CaptureSettings& settings,
              const std::filesystem::path& path, Clock clock);

  /// For FabricOptions. This must outlive the run.
  [[nodiscard]] std::function<Tap()> taps();
  CaptureCounts finish() { return recorder_.finish(); }

 private:
  std::vector<std::vector<std::uint32_t>> interface_of_;  // by node and port; empty for a node without any
  Recorder recorder_;
};

}  // namespace sluice
