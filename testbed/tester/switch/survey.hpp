#pragma once

#include "testbed/tester/switch/throughput.hpp"

namespace sluice::tester {

/// What all suites need to know of a switch before they can load it: how fast its ports are, and which
/// priorities it lets a receiver pause. Each is measured when it is first asked for.
class Survey {
 public:
  explicit Survey(SwitchTester& tester) : tester_(tester) {}

  [[nodiscard]] SwitchTester& tester() const { return tester_; }

  /// For tests of two ports. It ends at the one that receives most slowly.
  Path path();
  /// All ports but that one, the fastest first.
  std::vector<std::size_t> senders();
  // The most that a port has been seen to send and to receive, in full frames.
  const Throughput& from(std::size_t port);
  const Throughput& to(std::size_t port);
  /// A rate at which nothing piles up.
  Rate safe_rate(Path path);

  /// Of frames of that size on path(), each alone in the switch.
  Time idle_latency(Bytes size);
  /// What is left of that for a frame of no size, less the cables.
  Time switch_latency();

  /// Whether `storm` keeps frames of that priority from arriving. Throws Failed if it makes the switch drop
  /// lossless ones.
  bool is_held_by(Priority priority, PriorityMask storm);
  PriorityMask lossless();
  /// Throws Failed with the reason, or Skipped, unless a receiver can pause the lossless priority, and that
  /// alone.
  void require_pfc();
  [[nodiscard]] bool has_pfc();

 private:
  void measure_ports();

  SwitchTester& tester_;
  std::vector<Throughput> from_;
  std::vector<Throughput> to_;
  std::map<Bytes, Time> idle_latencies_;
  std::map<std::pair<Priority, PriorityMask>, bool> held_;
};

}  // namespace sluice::tester
