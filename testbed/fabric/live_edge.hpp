#pragma once

#include <memory>

#include "testbed/fabric/intake.hpp"
#include "testbed/fabric/live_port.hpp"
#include "testbed/fabric/live_timing.hpp"
#include "testbed/fabric/window_loop.hpp"

namespace sluice {

/// Joins one of a WindowLoop's exits to a live port. Nothing is dropped here: a full intake leaves frames in
/// the port, and a full port blocks the node's egress.
class LiveEdge {
 public:
  LiveEdge(const Fabric& fabric, WindowLoop& loop, WindowLoop::Exit exit, std::unique_ptr<LivePort> port);

  /// Before the window runs: hands the loop what arrives in it.
  void take_in(Window window, LcoreTiming& timing);

  /// After it: sends what the node emitted.
  void send_out(Time now);

 private:
  void note_pauses();

  WindowLoop& loop_;
  WindowLoop::Exit exit_;
  const EgressPort& egress_;
  std::unique_ptr<LivePort> port_;
  Intake intake_;
  std::size_t unsent_ = 0;  // left at the front of the exit by a full port
  std::int64_t pfc_frames_seen_ = 0;
};

}  // namespace sluice
