#pragma once

#include <fmt/format.h>

#include "engine/engine.hpp"
#include "testbed/tester/test.hpp"
#include "traffic-gen/streams/stream_sink.hpp"
#include "wire/egress_port.hpp"
#include "wire/node.hpp"
#include "wire/port/event_queue.hpp"

namespace sluice::tester {

/// The tester's end of a host's cable.
struct Cable {
  HostId host;
  EgressPort::Config port;
  std::vector<PortEvent> events{};
  HostAddress address{};
  std::optional<MacAddress> gateway{};

  bool is_real = false;
  std::optional<Rate> own_rate{};  ///< of a physical one
  bool pushes_back = false;        ///< it takes no frame while the device's ring is full
  /// The name of a driver that may swallow the pauses that the tester sends, or is sent.
  std::string loses_pauses_out{};
  std::string loses_pauses_in{};

  [[nodiscard]] StreamTime time_of(const Frame& arrival, Time now) const {
    return is_real ? StreamTime::of_device(arrival) : StreamTime{now, Timestamps::kFabric};
  }
};

/// A clock, and cables to the device under test. It polls the tester's nodes only while a test waits.
class Bench {
 public:
  /// What the tester stands in for: each host, to test a switch; or their switch, to test their NICs.
  enum class Place { kHosts, kSwitch };

  struct Plan {
    const Experiment& experiment;
    std::vector<HostId> hosts;
    Place place;
    /// Called for each of the tester's nodes.
    std::function<std::unique_ptr<Node>(std::span<const Cable>, FramePools&)> make_node;
    Observer& observer;
  };

  Bench() = default;
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;
  virtual ~Bench() = default;

  [[nodiscard]] virtual bool is_real() const = 0;
  [[nodiscard]] virtual Time now() const = 0;
  /// It grows while the system keeps the tester from running.
  [[nodiscard]] virtual Time time_away() const { return {}; }

  // These three throw BenchFailure if a link goes down, or the user interrupts.

  /// Says whether it came about within that time.
  template <class Done>
  bool run_until(Done done, Time longest) {
    wake_nodes();
    for (const Time end = now() + longest; !done(); step(end)) {
      if (now() >= end) return false;
    }
    return true;
  }
  void run_for(Time time) {
    run_until([] { return false; }, time);
  }
  /// The frames that the tester's own devices have lost since the last call.
  virtual std::int64_t take_own_losses() = 0;

 private:
  virtual void wake_nodes() {}
  /// Moves on a little, and not much beyond `end`.
  virtual void step(Time end) = 0;
};

/// For a trial that goes by time, and not by counts.
class Attendance {
 public:
  explicit Attendance(const Bench& bench) : bench_(bench), start_(bench.now()), away_(bench.time_away()) {}

  /// Throws Disturbed if the tester has missed much of the time since.
  void require() const {
    const double share =
        to_seconds(bench_.time_away() - away_) / to_seconds(later(bench_.now() - start_, 20ms));
    if (share > 0.05)
      throw Disturbed(
          fmt::format("the tester was kept from running for {:.0f}% of a trial; give it a core of its own",
                      100 * std::min(share, 1.0)));
  }

 private:
  const Bench& bench_;
  Time start_;
  Time away_;
};

using MakeBench = std::function<std::unique_ptr<Bench>(const Bench::Plan&)>;

/// The rest of the scenario's fabric, on the virtual clock.
std::unique_ptr<Bench> make_virtual_bench(const Bench::Plan& plan);

/// The devices of the hosts' [[port]]s. It starts EAL, and waits for the links. Throws InputError or
/// BenchFailure.
std::unique_ptr<Bench> make_device_bench(const Bench::Plan& plan, std::vector<std::string> eal_arguments);

/// How long to wait for a link to come up, or for the first frames.
inline Time patience_at_start(const Experiment& experiment) {
  return experiment.run.stall_timeout.value_or(20s);
}

}  // namespace sluice::tester
