#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <queue>
#include <set>
#include <vector>

#include "core/fifo.hpp"
#include "traffic-gen/workload/payload.hpp"
#include "traffic-gen/workload/schedule.hpp"

namespace sluice {

/// One message, from when it was posted until its sender had the last acknowledgement.
struct SendRecord {
  MessageId message;
  Bytes size;
  Time start;
  Time end;
};

/// Carries out one rank's schedule: each step starts as soon as those before it have finished.
class RankRunner final : public MessageClient {
 public:
  /// With a payload, the rank carries real data. Each of the schedule's channels is `stripes` of the
  /// messenger's.
  RankRunner(std::unique_ptr<Schedule> schedule, Messenger& messenger, Time start,
             std::optional<RankPayload> payload, std::uint32_t stripes = 1);

  /// For a rank that was made with kNever as its start.
  void start_at(Time start) { start_ = start; }

  /// The start of the job, or the end of a compute step.
  [[nodiscard]] Time next_due() const;
  void on_due(Time now);

  void on_sent(std::uint64_t cookie, Time now) override;
  void on_received(MessageId id, Time now) override;
  void on_connection_failed(Rank peer, Failure failure) override;
  void read_payload(std::uint64_t cookie, Bytes offset, std::span<std::uint8_t> piece) override;
  void write_payload(MessageId id, Bytes offset, std::span<const std::uint8_t> piece) override;

  [[nodiscard]] std::optional<Time> started_at() const { return started_at_; }
  [[nodiscard]] std::optional<Time> finished_at() const { return finished_at_; }
  [[nodiscard]] std::optional<Rank> unreachable_peer() const { return unreachable_peer_; }
  [[nodiscard]] Failure failure() const { return failure_; }
  [[nodiscard]] std::int64_t steps_finished() const { return steps_finished_; }
  [[nodiscard]] const std::vector<SendRecord>& sends() const { return sends_; }
  [[nodiscard]] std::optional<std::int64_t> wrong() const;

  /// The oldest step that has started and not finished; null if there is none.
  [[nodiscard]] const Step* waiting_for() const;

 private:
  struct StepState {
    Step step;
    int unfinished_before = 0;
    std::vector<StepId> followers{};
    std::optional<Time> started{};
    std::uint32_t stripes_sent = 0;
    bool finished = false;
  };

  StepState& state_of(StepId id) { return states_[id - oldest_]; }
  void advance(Time now);
  bool take_step();
  void start(StepId id, Time now);
  void send(StepId id, Time now);
  void finish(StepId id, Time now);

  std::unique_ptr<Schedule> schedule_;  // null once it has no more steps
  Messenger& messenger_;
  Time start_;  // kNever once it has passed
  std::optional<RankPayload> payload_;
  std::uint32_t stripes_;

  std::deque<StepState> states_;  // from the oldest unfinished step on
  StepId oldest_ = 0;
  std::size_t unfinished_ = 0;
  Fifo<StepId> ready_;
  std::map<MessageId, StepId> awaited_;
  std::set<MessageId> arrived_early_;
  std::map<MessageId, std::uint32_t> stripes_arrived_;  // of messages that have come in part
  using ComputeEnd = std::pair<Time, StepId>;
  std::priority_queue<ComputeEnd, std::vector<ComputeEnd>, std::greater<>> computing_;

  std::int64_t steps_finished_ = 0;
  std::vector<SendRecord> sends_;
  std::optional<Time> started_at_;
  std::optional<Time> finished_at_;
  std::optional<Rank> unreachable_peer_;
  Failure failure_{};
};

}  // namespace sluice
