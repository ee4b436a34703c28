// A ring of a thousand GPUs sends millions of slices, and all its links go at one pace. So each channel of a
// pipelined collective becomes one piece of work for one Transfer, whatever its size. So does each channel of
// a message that NCCL slices. A rehearsal says how fast that work could go, and the network how fast it may.
#pragma once

#include "engine/flow/carrier.hpp"
#include "engine/flow/rehearsal.hpp"
#include "traffic-gen/workload/program.hpp"

namespace sluice::flow {

class Condenser final : public Carrier::Delegate {
 public:
  /// All must outlive it. `at_best` is for rehearsals.
  Condenser(const Experiment& experiment, Network& network, Router& at_best, Paces& paces, Trials& trials);
  void attach(Carrier& carrier) { carrier_ = &carrier; }

  /// The rank's own, with condensed steps where that pays.
  [[nodiscard]] std::unique_ptr<Schedule> schedule(RankId id) const;

  void carry_out(RankId rank, const Step& step, std::uint64_t cookie, Time now) override;
  void on_work_done(std::uint32_t token, Time now) override;
  void on_timer(std::uint32_t token, Time now) override;

  [[nodiscard]] Bytes bytes_delivered() const { return bytes_delivered_; }
  /// Counts the messages of those that have ended. The records are the job's, by rank.
  void add_sends(std::uint32_t job, std::span<RankRecord> records) const;

 private:
  /// So many messages of one size, on one of a schedule's channels.
  struct Load {
    Rank from;
    Rank to;
    std::uint32_t channel;
    Bytes size;
    std::int64_t count;
    Bytes bytes;  // of them all, exactly
  };
  using Loads = std::vector<Load>;

  /// A collective among one group, or a message of one size between two ranks.
  struct Bulk {
    std::uint32_t job;
    OpId op;  // one of those that it stands for
    std::vector<std::pair<Transfer*, Work>> parts{};
    Bytes bytes = 0;
    Time tail{};  // from the end of its last part, or all its time if it has none
    Time ack{};   // the last of that, in which only a message's sender still waits
    std::int64_t runs = 0;
    Time active{};
  };

  struct Run {
    Bulk* bulk = nullptr;
    std::vector<std::pair<Rank, std::uint64_t>> waiting;  // each with its cookie
    std::size_t parts_left = 0;
    Time start{};
    std::optional<MessageId> undelivered;
  };

  struct JobState {
    const Program* program = nullptr;  // null unless it is condensed
    std::vector<Bulk*> of_collective{};
    std::map<std::tuple<Rank, Rank, Bytes>, Bulk*> of_message{};
    tsl::robin_map<std::uint64_t, std::uint32_t, MixedHash> gathering{};  // runs, by instance
    std::unordered_map<std::uint64_t, Timing> timings{};  // by a hash of all that bears on them
  };

  [[nodiscard]] std::vector<Loads> loads_of(const Bulk& bulk) const;
  /// Their messages, and the connections that those go on.
  static std::pair<double, double> count(const std::vector<Loads>& loads);
  static std::vector<Rehearsal::Arrival> arrivals_of(const std::vector<Loads>& loads, double share);
  Bulk& prepare(std::uint32_t job, OpId op);
  void add_part(Bulk& bulk, const Loads& loads);
  [[nodiscard]] bool may_congest(const Bulk& bulk) const;
  std::optional<Timing> try_in_packets(const Bulk& bulk, const std::vector<Loads>& loads);
  Timing timing_of(const Bulk& bulk, const std::vector<Loads>& loads);
  Timing rehearse_collective(const Bulk& bulk, const std::vector<Loads>& loads);
  Timing rehearse_message(const Bulk& bulk, const std::vector<Loads>& loads);
  std::uint32_t new_run(Bulk& bulk);
  void begin(std::uint32_t token, Time now);

  const Experiment& experiment_;
  Network& network_;
  Router& at_best_;
  Paces& paces_;
  Trials& trials_;
  double spent_ = 0;  // on trials, in packet-hops
  Carrier* carrier_ = nullptr;
  std::vector<JobState> jobs_;
  std::deque<Bulk> bulks_;
  std::deque<Run> runs_;  // by token
  std::vector<std::uint32_t> spare_tokens_;
  Bytes bytes_delivered_ = 0;
};

}  // namespace sluice::flow
