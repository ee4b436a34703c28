#pragma once

#include "testbed/tester/bench/pause_storm.hpp"
#include "testbed/tester/switch/flow.hpp"

namespace sluice::tester {

/// One port of the switch tester: it sends flows and pause storms, counts what arrives, and obeys pauses
/// unless it is told not to. Tests change it between polls.
class TesterPort final : public Node {
 public:
  /// What the device has asked of it since reset().
  struct PausesSeen {
    std::int64_t frames = 0;
    PriorityMask ever = 0;
    PriorityMask standing = 0;  ///< not lifted since, whether or not they have run out
    bool was_global = false;
  };

  TesterPort(const Cable& cable, FlowTable& flows, FramePools& pools);

  void send(Flow& flow) { sending_.push_back(&flow); }
  [[nodiscard]] PauseStorm& storm() { return storm_; }
  void ignore_pauses(Priority priority, bool ignored, Time now) {
    port_.ignore_pauses(priority, ignored, now);
  }
  /// Forgets its flows, ends its storm, and obeys pauses again.
  void reset(Time now);

  [[nodiscard]] const Cable& cable() const { return cable_; }
  [[nodiscard]] Rate rate() const { return port_.rate(); }
  [[nodiscard]] const PausesSeen& pauses() const { return pauses_; }
  /// For which the device has kept it from sending that priority, by pauses or by a full ring.
  [[nodiscard]] Time time_held(Priority priority, Time now) const;
  [[nodiscard]] std::int64_t frames_received() const { return frames_received_; }

  Time poll(std::span<const TimedFrame> burst, Window window, Departures& departures) override;
  void block_port(PortId /*port*/, bool blocked, Time now) override { port_.set_blocked(blocked, now); }
  void skip(Window /*skipped*/) override {}
  void call_off_events(Time /*from*/) override {}

 private:
  /// The flow that may send first, and when.
  [[nodiscard]] std::pair<Flow*, Time> next_flow() const;
  [[nodiscard]] Time next_control() const;
  Time run(Window window, Departures& departures);
  void send_frame(Flow& flow, Time now, Time wall, Departures& departures);
  void receive(const Frame& frame, Time now);
  void obey(const Frame& frame, Time now);
  void count(Flow& flow, const StreamPacket& packet, StreamTime time);

  EgressPort port_;
  Cable cable_;
  FlowTable& flows_;
  FramePools& pools_;
  EventQueue<PortEvent> events_;
  PauseStorm storm_;
  std::vector<Flow*> sending_;
  PausesSeen pauses_;
  std::int64_t frames_received_ = 0;
};

}  // namespace sluice::tester
