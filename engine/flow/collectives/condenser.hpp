#pragma once

#include "engine/flow/carrier.hpp"
#include "engine/flow/collectives/bulk_timer.hpp"
#include "engine/flow/collectives/server_links.hpp"

namespace sluice::flow {

/// Whether the op, a collective or one end of a message, runs as a Bulk.
bool is_condensed(const Program::Op& op, const Program& program, const Job& job);

/// Runs the condensed steps of the ranks' schedules, each as a Bulk.
class Condenser final : public Carrier::Delegate {
 public:
  /// All must outlive it.
  Condenser(const Experiment& experiment, Network& network, Paces& paces, Trials& trials);
  void attach(Carrier& carrier) { carrier_ = &carrier; }

  /// The rank's own, with condensed steps where it can have them.
  [[nodiscard]] std::unique_ptr<Schedule> schedule(RankId id) const;

  void carry_out(RankId rank, const Step& step, std::uint64_t cookie, Time now) override;
  void on_work_done(std::uint32_t token, Time now) override;
  void on_timer(std::uint32_t token, Time now) override;
  Time take_link(std::uint32_t job, HostId gpu, Time from, Time alone) override {
    return server_links_.take(job, gpu, from, alone);
  }
  [[nodiscard]] const ServerLinks& server_links() const { return server_links_; }

  [[nodiscard]] Time next_due() const { return server_links_.next_due(); }
  void run_due(Time now);
  void settle(Time now) { server_links_.settle(now); }

  [[nodiscard]] Bytes bytes_delivered() const { return bytes_delivered_; }
  /// Counts the messages of those that have ended. The records are the job's, by rank.
  void add_sends(std::uint32_t job, std::span<RankRecord> records) const;

 private:
  struct Run {
    Bulk* bulk = nullptr;
    std::vector<std::pair<Rank, std::uint64_t>> waiting;  // each with its cookie
    std::size_t parts_left = 0;
    Time start{};
    Time in_queues{};  // that others have built
    std::optional<MessageId> undelivered;
  };

  struct JobState {
    const Program* program = nullptr;  // null if its workload is of another kind
    std::vector<Bulk*> of_collective{};
    std::vector<std::map<std::pair<Rank, Bytes>, Bulk*>> of_message{};    // by sender
    tsl::robin_map<std::uint64_t, std::uint32_t, MixedHash> gathering{};  // runs, by instance
  };

  Bulk& bulk_for(std::uint32_t job, const Program::Op& op);
  std::uint32_t new_run(Bulk& bulk);
  void begin(std::uint32_t token, Time now);

  const Experiment& experiment_;
  Network& network_;
  BulkTimer timer_;
  ServerLinks server_links_;
  Carrier* carrier_ = nullptr;
  std::vector<JobState> jobs_;
  std::deque<Bulk> bulks_;
  Slab<Run> runs_;
  Bytes bytes_delivered_ = 0;
};

}  // namespace sluice::flow
