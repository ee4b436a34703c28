// The fabric as a fluid: it moves transfers' work at max-min fair rates, and follows link events.
#pragma once

#include <deque>

#include "core/deadline_tree.hpp"
#include "engine/flow/rates/transfer.hpp"

namespace sluice::flow {

/// Of its round trips. The time of a job that is over within so many is mostly that of the queues it meets.
inline constexpr std::int64_t kBrief = 30;

class Network {
 public:
  /// With kHostLinks, the links between switches only take their delay.
  enum class Scope { kAll, kHostLinks, kBetweenSwitches };

  /// Corrects the rates for what controllers do.
  class Regulator {
   public:
    virtual ~Regulator() = default;
    /// A transfer is about to join or leave a port that is watched, or its link to change.
    virtual void before_change(PortSlot slot, Time now) = 0;
    /// It has had no work, and now has some.
    virtual void on_start(Transfer& transfer, Time now) = 0;
    /// Its flows have new rates.
    virtual void review(PortSlot slot, Time now) = 0;
  };

  /// All three must outlive it.
  Network(const Experiment& experiment, Router& router, Paces& paces, Scope scope);
  void attach(Regulator& regulator) { regulator_ = &regulator; }

  // Both make it if it is new, and it stays where it is. They throw Refusal.
  Transfer& transfer(std::uint32_t job, QueuePair pair);
  Transfer& transfer(std::uint32_t job, const std::vector<Leg>& legs);

  void post(Transfer& transfer, Work work, Time now);
  /// For a message so small that it only takes its latency. False if it has to be posted after all.
  bool slip_through(Transfer& transfer, const Work& work, Time now);
  /// What a message would wait in queues that others have built.
  [[nodiscard]] Time queue_wait(const Transfer& transfer) const;
  /// Whether its data or its ACKs share a port that is full with such another.
  [[nodiscard]] bool meets(const Transfer& transfer,
                           const std::function<bool(const Transfer&)>& is_sought) const;
  /// Its `allowed` or `lagging` has changed.
  void follow_limits(const Transfer& transfer);
  /// What the busiest of those links needs for all of them, at its best.
  [[nodiscard]] double time_for(std::span<const std::pair<Transfer*, Work>> parts, Scope links) const;

  [[nodiscard]] Time next_due() const;
  using Done = std::function<void(Transfer&, const Work&)>;
  void run_due(Time now, const Done& on_done);
  /// Once all that happens at this instant has been posted. It may put that off; see next_solve_.
  void settle(Time now);
  /// Books what is under way. The network is of no further use.
  void stop(Time now);

  [[nodiscard]] std::deque<Transfer>& transfers() { return transfers_; }
  /// By FlowId; null for a number that is not in use.
  [[nodiscard]] std::span<Transfer* const> running() const { return running_; }
  [[nodiscard]] const MaxMin& solver() const { return solver_; }
  [[nodiscard]] Ports& ports() { return ports_; }
  [[nodiscard]] Router& router() { return router_; }

 private:
  struct PairHash {
    std::size_t operator()(const std::pair<std::uint32_t, QueuePair>& key) const {
      return mix_bits(mix_bits(pair_key(key.second.from, key.second.to)) +
                      pair_key(key.first, key.second.channel));
    }
  };

  Transfer& add_transfer(std::uint32_t job, std::span<const Leg> legs);
  void route(Transfer& transfer);
  void join(Transfer& transfer, Time now);
  void leave(Transfer& transfer, Time now);
  void tell_regulator(const Transfer& transfer, Time now);
  void catch_up(Transfer& transfer, Time now);
  void plan_end(const Transfer& transfer, Time now);
  void take_rates(Time now);
  [[nodiscard]] static double limit_of(const Transfer& transfer);
  void load_answers(Transfer& transfer);
  void book(Transfer& transfer);
  void change_links(Time now);
  void count_losses(Time now);
  [[nodiscard]] Time timeout_of(const Transfer& transfer) const;
  [[nodiscard]] bool keeps_sending(const Transfer& transfer, Time now, Time more) const;
  void resume_or_wait(Transfer& transfer, Time now);

  const Experiment& experiment_;
  Router& router_;
  Paces& paces_;
  Scope scope_;
  Regulator* regulator_ = nullptr;
  MaxMin solver_;
  Ports ports_;
  std::deque<Transfer> transfers_;
  tsl::robin_map<std::pair<std::uint32_t, QueuePair>, Transfer*, PairHash> of_pair_;
  std::map<std::pair<std::uint32_t, std::vector<Leg>>, Transfer*> of_legs_;
  std::vector<Transfer*> running_;
  DeadlineTree ends_;              // by FlowId
  std::vector<PortSlot> touched_;  // since the regulator last looked
  // Where each change upsets many flows, changes are gathered for a small part of those flows' times. A flow
  // that begins meanwhile gets its rate backdated.
  Time next_solve_{};
  std::vector<Transfer*> unbooked_;
  std::vector<Transfer*> broken_;
  std::multimap<Time, Transfer*> resuming_;
};

}  // namespace sluice::flow
