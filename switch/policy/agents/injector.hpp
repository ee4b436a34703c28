#pragma once

#include "switch/policy/switch_agent.hpp"

namespace sluice {

/// Carries out the faults of `sluice ctl inject`. Without any, it costs frames no time.
class Injector final : public SwitchAgent {
 public:
  /// For the next `count` packets that the rule is about, of whatever flow. One packet suffers one fault: the
  /// oldest that is for it.
  void add(const FaultRule& rule, std::int64_t count) { faults_.push_back({rule, count}); }
  /// Holds back what would come in by the port, by PFC; or what would go out, as if the neighbour had paused
  /// it.
  void pause(QueueId queue, Direction direction, Time until, Time now);
  /// Calls off all that is left.
  void stop(Time now);

  /// Packets that are yet to suffer a fault at that port.
  [[nodiscard]] std::int64_t pending(PortId port) const;

  [[nodiscard]] bool sees_every_packet() const override { return !faults_.empty(); }
  Verdict on_packet(Packet& packet, SwitchServices& services) override;
  [[nodiscard]] Time next_timer() const override { return next_timer_; }
  void on_timer(Time now, SwitchServices& services) override;

 private:
  struct Fault {
    FaultRule rule;
    std::int64_t left;
  };

  struct Pause {
    QueueId queue;
    Direction direction;
    Time until;
    bool is_called_off = false;
  };

  std::vector<Fault> faults_;
  std::vector<Pause> pauses_;  // at most one for a queue and direction
  Time next_timer_ = kNever;
};

}  // namespace sluice
