#pragma once

#include "engine/live/ports/port_engine.hpp"
#include "engine/packet/link_capture.hpp"

namespace sluice {

/// A capture that starts and stops while the fabric runs. Its lcores do what they do for --capture; the file
/// and the rings are set up and closed by the caller.
class RunningCapture {
 public:
  struct Result : CaptureCounts {
    std::string file{};

    [[nodiscard]] std::string text() const;
  };

  explicit RunningCapture(RunningFabric running) : running_(std::move(running)) {}

  /// Throws InputError if one is running, or if the file exists or cannot be made.
  void start(const CaptureSettings& settings);
  /// Throws InputError if none is running, or RunError if its file could not be written.
  Result stop();
  /// Once the lcores have stopped.
  void finish_any();

 private:
  Result finish();

  RunningFabric running_;
  std::filesystem::path file_;
  std::unique_ptr<LinkCapture> capture_;
  std::map<WindowLoop*, Tap> earlier_taps_;
};

}  // namespace sluice
