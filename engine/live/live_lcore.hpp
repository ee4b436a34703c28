#pragma once

#include <atomic>

#include "engine/live/device_edge.hpp"
#include "engine/live/ring_edge.hpp"

namespace sluice {

/// Keeps one WindowLoop in step with a real clock, which it is told at each step.
///
/// When it falls behind, it catches up as fast as it can, and skips only what exceeds `catch_up`. For as
/// long, it waits for a partner that has fallen behind, so a short stall on either side changes no result.
class LiveLcore {
 public:
  LiveLcore(Fabric& fabric, std::vector<NodeId> nodes, double dilation);

  using PortFinder = std::function<std::shared_ptr<LivePort>(LinkEnd)>;

  /// Joins their exits to each other with ring cables, which makes them partners. An exit to a node that none
  /// of them runs gets the device that `device_at` gives.
  static void connect(std::span<LiveLcore* const> lcores, const PortFinder& device_at = {},
                      unsigned ring_frames = 1024);

  /// One turn of the poll loop: runs at most one batch, which ends by `now` and by `stop_at`.
  void step(Time now, Time stop_at = kNever);

  /// For the time at which a pause comes from a device. Without it, that is the step's.
  void read_clock_by(const std::function<Time()>& clock) {
    for (const auto& device : devices_) device->read_clock_by(clock);
  }

  void wake_all() { loop_.wake_all(time_); }
  [[nodiscard]] WindowLoop& loop() { return loop_; }

  [[nodiscard]] const std::vector<NodeId>& nodes() const { return loop_.nodes(); }
  /// All that is due before this has happened.
  [[nodiscard]] Time time() const { return time_; }
  [[nodiscard]] const LcoreTiming& timing() const { return timing_; }

 private:
  struct Partner {
    const LiveLcore* lcore;
    Time time{};  // as last read
  };

  struct RingEnd {
    std::shared_ptr<LivePort> port;
    std::shared_ptr<RestRequest> rest;
  };

  void add_ring(WindowLoop::Exit exit, const RingEnd& end, const LiveLcore* partner);
  void add_device(WindowLoop::Exit exit, std::shared_ptr<LivePort> port);
  void account(Time now);
  [[nodiscard]] Time horizon(Time now, Time wanted, Time lead);
  void run_batch(Time until);
  std::size_t receive();
  [[nodiscard]] bool has_arrivals() const;
  void run_window(Time until);
  std::size_t send_full_bursts();

  // Two cache lines, since processors fetch them in pairs.
  alignas(128) std::atomic<Time> published_time_{};
  alignas(128) std::vector<Partner> partners_;
  Time partner_delay_ = kNever;

  Fabric& fabric_;
  Time catch_up_;
  Time useful_batch_;
  WindowLoop loop_;
  Time longest_window_;
  Time paced_window_;  // without partners
  std::vector<std::unique_ptr<RingEdge>> rings_;
  std::vector<std::unique_ptr<DeviceEdge>> devices_;
  std::size_t next_device_ = 0;
  Time time_{};
  std::optional<Time> skipping_since_;
  bool worked_ = false;  // in the last step
  LcoreTiming timing_;
};

}  // namespace sluice
