#pragma once

#include "traffic-gen/setup/connection.hpp"
#include "wire/egress_port.hpp"

namespace sluice {

/// A NIC that holds its switch back: because it takes data more slowly than its links bring it, or in a
/// storm.
class ReceiveBuffer {
 public:
  struct Config {
    std::optional<Rate> rate;
    Bytes size;  ///< for each port and priority
    // Both are its switch's.
    PriorityMask lossless;
    Classifier classifier;
  };

  ReceiveBuffer(const Config& config, std::span<EgressPort> ports)
      : config_(config), ports_(ports), states_(ports.size()) {}

  /// Gives the frame back if it need not wait.
  Frame accept(Frame frame, Plane plane, Time now);

  [[nodiscard]] Time next_due() const { return waiting_.empty() ? kNever : turns_.front().done_at; }
  QueuedFrame take(Time now);

  void change_storm(Plane plane, bool begins, Time now);

 private:
  struct Turn {
    Time done_at;
    Priority priority;
  };

  struct PortState {
    PerPriority<Bytes> held{};
    PriorityMask full = 0;
    PriorityMask storm = 0;
    int storms = 0;  // they can overlap
  };

  bool admit(Plane plane, Priority priority, Bytes size, Time now);
  void tell_switch(Plane plane, Time now);
  [[nodiscard]] bool is_on_credit(Plane plane, Priority priority) const {
    return ports_[plane].has_credits() && contains(config_.lossless, priority);
  }

  Config config_;
  std::span<EgressPort> ports_;
  std::vector<PortState> states_;
  FrameQueue waiting_;
  Fifo<Turn> turns_;
  Time busy_until_{};
};

}  // namespace sluice
