// Brings what packets have shown into the rates. A port at which flows contend gives them only as much as it
// did in a trial of that kind, and a sender that was slowed there regains its rate no sooner than it did in
// one.
#pragma once

#include <queue>

#include "engine/flow/rates/measurements.hpp"
#include "engine/flow/rates/network.hpp"

namespace sluice::flow {

class Congestion final : public Network::Regulator {
 public:
  /// What is known of a port.
  struct Episode {
    Measurement* measurement = nullptr;  ///< while flows contend there
    Time since{};
    double age = 0;   ///< of the contention when this began, in picoseconds
    double load = 0;  ///< by max-min rates alone
    double stretch = 1;
    std::vector<Transfer*> laggards{};
    Bytes queue_peak = 0;  ///< in the trials of all that it has had
  };

  /// All three must outlive it.
  Congestion(const Experiment& experiment, Network& network, Trials& trials);

  void before_change(PortSlot slot, Time now) override;
  void on_start(Transfer& transfer, Time now) override { follow_recovery(transfer, now); }
  void review(PortSlot slot, Time now) override;

  [[nodiscard]] Time next_due() const;
  void run_due(Time now);

  /// By PortSlot, up to the last that has had one.
  [[nodiscard]] std::span<const Episode> episodes() const { return episodes_; }
  /// When a job's flows could end at the latest, if one that joined others stays below its share.
  struct LateEnd {
    Time at{};
    PortIndex port = 0;
  };
  [[nodiscard]] LateEnd late_end_of(std::uint32_t job) const { return late_ends_[job]; }
  /// In any trial.
  [[nodiscard]] bool has_seen_pauses() const { return has_seen_pauses_; }

 private:
  struct Timer {
    Time at;
    std::uint64_t number;
    Transfer* transfer;

    bool operator>(const Timer& other) const {
      return std::tie(at, number) > std::tie(other.at, other.number);
    }
  };

  template <class Visit>
  void for_each_user(PortSlot slot, Visit visit) const;
  [[nodiscard]] bool holds_any(PortSlot slot) const;
  [[nodiscard]] bool may_queue(PortSlot slot) const;
  [[nodiscard]] double until_link_changes(PortIndex port, Time now) const;
  bool find_contention(PortSlot slot, Time now);
  [[nodiscard]] bool has_queue(PortSlot slot) const;
  [[nodiscard]] std::vector<Contention::Member> rivals_at(PortIndex port) const;
  [[nodiscard]] std::uint64_t other_queues() const;
  [[nodiscard]] double offered_by(const Transfer& transfer) const;
  void apply(PortSlot slot, double length, Time now);
  void hold_back_laggards(Episode& episode, double length, Time now);
  void allow_for_latecomers(Time now);
  void renew(PortSlot slot, Time now);
  void follow_recovery(Transfer& transfer, Time now);

  const Experiment& experiment_;
  Network& network_;
  Ports& ports_;
  const MaxMin& solver_;
  Measurements measurements_;
  std::vector<Episode> episodes_;
  std::vector<LateEnd> late_ends_;  // by job
  DeadlineTree renewals_;           // by PortSlot
  std::priority_queue<Timer, std::vector<Timer>, std::greater<>> timers_;
  std::uint64_t timers_set_ = 0;
  Contention found_{};
  bool has_seen_pauses_ = false;
};

}  // namespace sluice::flow
