#pragma once

#include "testbed/tester/switch/tester_port.hpp"

namespace sluice::tester {

/// The ports of the switch tester, and the steps that all its tests are made of. It knows the scenario's
/// wiring and [test] table, and nothing of the switch's settings.
///
/// Tests wait for frames, and not for times that they guess. A *fence* is a small frame that is sent behind
/// others. When it arrives, the switch has dealt with all before it, however long either side was held up.
class SwitchTester {
 public:
  SwitchTester(const Experiment& experiment, const std::vector<HostId>& hosts, const MakeBench& make_bench,
               Observer& observer);

  [[nodiscard]] const TestSettings& settings() const { return experiment_.test; }
  [[nodiscard]] Bench& bench() const { return *bench_; }
  [[nodiscard]] std::size_t port_count() const { return ports_.size(); }
  [[nodiscard]] TesterPort& port(std::size_t place) const { return *ports_[place]; }
  [[nodiscard]] std::string name(std::size_t place) const;
  [[nodiscard]] std::string name(Path path) const;
  /// Of the switch at that port's cable, as the scenario has it.
  [[nodiscard]] int switch_ports(std::size_t place) const;
  [[nodiscard]] Time cable_delay(std::size_t place) const;
  /// By the scenario.
  [[nodiscard]] bool is_one_switch(Path path) const;
  /// That of the lossless priority, unless it is what switches usually take for it.
  [[nodiscard]] std::optional<unsigned> odd_dscp() const;

  /// Sizes leave out the FCS. This is the least that carries the time at which it left.
  [[nodiscard]] Bytes small_frame() const { return small_frame_; }
  /// The largest that the switch passes, up to a full packet of nic.mtu.
  [[nodiscard]] Bytes full_frame() const { return full_frame_; }
  /// Of a trial at a steady rate.
  [[nodiscard]] Time duration(Rate rate, Bytes size) const;

  /// Before the first test: has the switch learn all addresses, and finds full_frame(). Throws BenchFailure.
  void connect();

  /// Runs `trial` on an idle bench, and again if it is Disturbed. Its flows last until the next one.
  template <class Trial>
  auto attempt(Trial trial) {
    constexpr int kTries = 8;
    for (int tries = 1;; ++tries) {
      reset();
      try {
        return trial();
      } catch (const Disturbed&) {
        if (tries == kTries) throw;
      }
    }
  }

  Flow& send(Path path, Priority priority, StreamShape shape, std::int64_t log_every = 1);

  /// Whether any of a few frames of that size gets through.
  bool passes(Path path, Priority priority, Bytes size, Time patience);
  /// Throws BenchFailure if none does.
  void fence(Path path, Priority priority);
  /// From each port to the next, on an idle bench.
  void fence_all();
  /// Waits for it to be sent. Throws BenchFailure if the switch holds it back for good.
  void wait_until_sent(Flow& flow);
  /// Stops them, and waits for all that will arrive. Throws Disturbed if the tester lost frames itself.
  void drain(std::span<Flow* const> flows);
  void drain(Flow& flow) { drain(std::array{&flow}); }

  /// Stops all traffic and storms, and lets the switch's queues empty.
  void reset();

  [[nodiscard]] std::optional<Timestamps> timestamps() const { return timestamps_; }

 private:
  [[nodiscard]] RoceRoute route_of(Path path, Priority priority) const;

  const Experiment& experiment_;
  Observer& observer_;
  const NicSettings& nic_;
  FlowTable flows_;
  std::vector<TesterPort*> ports_;
  std::unique_ptr<Bench> bench_;
  Bytes small_frame_;
  Bytes full_frame_;
  Time learn_at_{};
  std::optional<Timestamps> timestamps_;
};

}  // namespace sluice::tester
