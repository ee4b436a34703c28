#pragma once

#include <tsl/robin_map.h>

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <queue>
#include <vector>

#include "core/fifo.hpp"
#include "traffic-gen/workload/payload.hpp"
#include "traffic-gen/workload/rank_record.hpp"
#include "traffic-gen/workload/schedule.hpp"

namespace sluice {

struct RankOptions {
  std::optional<RankPayload> payload{};  ///< with one, the rank carries real data
  std::uint32_t stripes = 1;             ///< each of the schedule's channels is this many of the messenger's
  /// If set, a send may wait until its receiver has said that it is ready, on the channel this much higher.
  std::optional<std::uint32_t> clear_to_send{};
  bool clears_all = true;  ///< or else only the steps that ask for it
  SendLog sends{};
};

/// Carries out one rank's schedule: each step starts as soon as those before it have finished.
class RankRunner final : public MessageClient {
 public:
  RankRunner(std::unique_ptr<Schedule> schedule, Messenger& messenger, Time start, RankOptions options = {});

  /// For a rank that was made with kNever as its start.
  void start_at(Time start) {
    start_ = start;
    tally_timer();
  }
  /// Before it starts. The tally must outlive it.
  void report_to(RankTally& tally, std::uint32_t place);

  /// The start of the job or of a step, or the end of a compute step.
  [[nodiscard]] Time next_due() const { return timers_.empty() ? start_ : timers_.top().at; }
  void on_due(Time now);

  void on_carried_out(std::uint64_t cookie, Time now);
  void on_sent(std::uint64_t cookie, Time now) override;
  void on_received(MessageId id, Time now) override;
  void on_connection_failed(Rank peer, Failure failure) override;
  void read_payload(std::uint64_t cookie, Bytes offset, std::span<std::uint8_t> piece) override;
  void write_payload(MessageId id, Bytes offset, std::span<const std::uint8_t> piece) override;

  [[nodiscard]] Failure failure() const { return failure_; }
  [[nodiscard]] std::int64_t steps_finished() const { return steps_finished_; }

  /// So far.
  [[nodiscard]] const RankRecord& record() const { return record_; }
  /// Once the run has stopped. The runner is of no further use.
  RankRecord take_record();

 private:
  struct StepState;

  /// A schedule under way.
  struct Strand {
    std::shared_ptr<Schedule> schedule;
    StepState* owner = nullptr;  // the nested step that it is, unless it is the outermost
    std::shared_ptr<WeightBuffer> buffer{};
    Fifo<StepState*> steps{};  // from the oldest unfinished on; null for those that have finished
    StepId oldest = 0;
    std::size_t unfinished = 0;
    bool has_more = true;
    bool is_held = false;  // by a step whose time has not come
    bool is_hungry = false;
  };

  struct StepState {
    Step step;
    Strand* strand = nullptr;
    StepId id = 0;
    std::uint64_t age = 0;   // its place among all steps taken
    std::uint32_t slot = 0;  // in states_
    int unfinished_before = 0;
    std::uint32_t stripes_sent = 0;
    Time started = kNever;
    std::vector<StepState*> followers;
    std::unique_ptr<Strand> inner;
    SendLog::Channel* channel = nullptr;  // once a send is posted
    std::vector<WeightRun> content;
  };

  struct IdHash {
    std::size_t operator()(MessageId id) const {
      return mix_bits(std::uint64_t{id.peer} << 44U ^ std::uint64_t{id.channel} << kTagBits ^ id.tag);
    }
  };

  struct Timer {
    Time at;
    StepState* state;
    bool operator>(const Timer& other) const {
      return at != other.at ? at > other.at : state->age > other.state->age;
    }
  };

  std::unique_ptr<Strand> open(std::shared_ptr<Schedule> schedule, StepState* owner);
  [[nodiscard]] std::optional<PendingStep> oldest_step() const;
  void make_hungry(Strand& strand);
  void advance(Time now);
  void tally_timer();
  bool feed(Time now);
  bool take_step(Strand& strand, Time now);
  void start(StepState& state, Time now);
  void compute(StepState& state, Time now);
  /// Whether the message is there already. If not, the step waits for it.
  bool has_arrived(MessageId id, StepState& waiting);
  void send(StepState& state, Time now);
  void finish(StepState& state, Time now);
  void book_idle_time(const Step& step, Time now);
  [[nodiscard]] bool is_clearance(std::uint32_t channel) const {
    return clear_to_send_ && channel >= *clear_to_send_;
  }

  Messenger& messenger_;
  Time start_;  // kNever once it has passed
  std::optional<RankPayload> payload_;
  std::uint32_t stripes_;
  std::optional<std::uint32_t> clear_to_send_;
  bool clears_all_;

  std::deque<StepState> states_;
  std::vector<StepState*> spare_states_;

  Fifo<StepState*> ready_;
  Fifo<Strand*> hungry_;  // those that may take a further step, or have ended
  std::unique_ptr<Strand> outermost_;
  tsl::robin_map<MessageId, StepState*, IdHash> unmatched_;  // null for a message that came before its step
  std::map<MessageId, std::uint32_t> stripes_arrived_;       // of messages that have come in part
  std::priority_queue<Timer, std::vector<Timer>, std::greater<>> timers_;
  std::map<std::uint8_t, Time> processor_free_at_;
  Time computes_until_{};
  Time proxy_free_at_{};
  Time exposed_until_{};

  RankTally* tally_ = nullptr;
  std::uint32_t place_in_tally_ = 0;
  bool has_timer_ = false;  // as the tally has it

  std::int64_t steps_finished_ = 0;
  RankRecord record_;
  Failure failure_{};
};

}  // namespace sluice
