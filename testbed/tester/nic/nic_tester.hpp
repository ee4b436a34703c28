#pragma once

#include "testbed/tester/nic/interposer.hpp"

namespace sluice::tester {

/// The bench of `sluice test nic`, and the steps that its tests are made of. The NICs make their own traffic.
class NicTester {
 public:
  using Packet = Interposer::Packet;
  using Action = Interposer::Action;
  using Kind = Packet::Kind;

  /// `hosts` are two.
  NicTester(const Experiment& experiment, const std::vector<HostId>& hosts, const MakeBench& make_bench,
            Observer& observer);

  /// Before the first test: waits for a connection. Throws BenchFailure.
  void connect();

  [[nodiscard]] const TestSettings& settings() const { return experiment_.test; }
  [[nodiscard]] Bench& bench() const { return *bench_; }
  [[nodiscard]] Interposer& interposer() const { return *interposer_; }
  /// How often to repeat a trial, for a median.
  [[nodiscard]] int repeats() const { return bench_->is_real() ? 5 : 3; }
  /// From the tester to that cable's NIC and back, as far as it is known: for a packet of that size and a
  /// short answer.
  [[nodiscard]] Time cable_time(const Cable& cable, Bytes size) const;

  /// In microseconds; nothing if a queue in the receiver is part of it.
  [[nodiscard]] std::optional<double> receivers_time(Time time) const {
    return interposer_->receiver_pauses() ? std::nullopt : std::optional(to_us(time));
  }

  /// Runs the script until `done`, and says whether that came about in time. Throws Disturbed if the tester
  /// lost frames.
  bool run(Interposer::Script script, const std::function<bool()>& done, Time longest);
  bool run(Interposer::Script script, const std::function<bool()>& done) {
    return run(std::move(script), done, settings().longest_wait);
  }

  /// Waits until so many new packets have come in a row, with no loss left to mend, and returns them. Throws
  /// BenchFailure if the traffic has ended.
  std::vector<Packet> settle(std::size_t packets = 64);

  /// Calls `trial` on a settled connection until it has given repeats() results, and returns those.
  template <class Trial>
  auto repeat(Trial trial) {
    constexpr int kMostSpoiled = 8;
    std::vector<decltype(trial())> results;
    for (int spoiled = 0; std::ssize(results) < repeats();) {
      try {
        settle();
        results.push_back(trial());
      } catch (const Disturbed&) {
        if (++spoiled == kMostSpoiled) throw;
      }
    }
    return results;
  }

  [[nodiscard]] Timestamps timestamps() const { return interposer_->timestamps(); }

 private:
  const Experiment& experiment_;
  Observer& observer_;
  Interposer* interposer_ = nullptr;
  std::unique_ptr<Bench> bench_;
};

/// Makes the tester when a test first needs it.
using NicSource = std::function<NicTester&()>;

std::vector<Test> transport_tests(const NicSource& source);
std::vector<Test> congestion_tests(const NicSource& source);

}  // namespace sluice::tester
