#pragma once

#include <atomic>
#include <list>

#include "testbed/fabric/live_edge.hpp"

namespace sluice {

/// Keeps one WindowLoop in step with a real clock, which it is told and does not read.
///
/// When it falls behind, it catches up as fast as it can, and skips only what exceeds `catch_up`. For as
/// long, it waits for a partner that has fallen behind, so a short stall on either side changes no result.
class LiveLcore {
 public:
  LiveLcore(Fabric& fabric, std::vector<NodeId> nodes, double dilation);

  /// Joins every exit of the two with a ring cable.
  static void connect(LiveLcore& first, LiveLcore& second, unsigned ring_frames);

  /// Or else, joins each to the port that `port_at` gives. It then has no partner.
  void plug_in(const std::function<std::shared_ptr<LivePort>(LinkEnd)>& port_at);

  /// One turn of the poll loop: runs at most one batch, which ends by `now` and by `stop_at`.
  void step(Time now, Time stop_at = kNever);

  void wake_all() { loop_.wake_all(time_); }

  /// All that is due before this has happened.
  [[nodiscard]] Time time() const { return time_; }
  [[nodiscard]] const LcoreTiming& timing() const { return timing_; }

 private:
  void add_edge(WindowLoop::Exit exit, std::shared_ptr<LivePort> port);
  void account(Time now);
  [[nodiscard]] Time horizon(Time now, Time wanted);
  void run_batch(Time until);

  // Two cache lines, since processors fetch them in pairs.
  alignas(128) std::atomic<Time> published_time_{};
  alignas(128) const LiveLcore* partner_ = nullptr;
  Time partner_time_{};  // as last read
  Time partner_delay_ = kNever;

  Fabric& fabric_;
  Time catch_up_;
  Time useful_batch_;
  WindowLoop loop_;
  Time longest_window_;
  std::list<LiveEdge> edges_;
  Time time_{};
  std::optional<Time> skipping_since_;
  bool worked_ = false;  // in the last step
  LcoreTiming timing_;
};

}  // namespace sluice
