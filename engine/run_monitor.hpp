#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/deadlock.hpp"

namespace sluice {

enum class Status { kCompleted, kStalled, kFailed, kInterrupted, kDeadlock };

/// How a run ended.
struct Outcome {
  Status status;
  std::string reason;  ///< empty if it completed
  Time stopped_at;
  std::optional<Deadlock> deadlock{};
};

struct Progress {
  Time now;
  double share_done;  ///< of all payload
};

/// Called often while a run goes on, and never from a polling lcore. Returning false interrupts the run.
using ProgressObserver = std::function<bool(const Progress&)>;

/// How far some hosts' ranks have come, and what is stuck in some switches. Only the lcore that runs those
/// nodes may take it, and always of the same nodes.
struct ProgressSnapshot {
  struct JobState {
    bool finished = true;
    bool failed = false;
  };

  std::vector<JobState> jobs;
  bool has_timer = false;  ///< a rank is computing, or has yet to start
  Bytes delivered = 0;
  std::int64_t progress = 0;  ///< grows with every useful event
  std::string failure;
  std::vector<Blockage> blockages;

  void take(const Fabric& fabric, std::span<const NodeId> nodes, Time now);
  void add_rank(std::size_t job_index, const Job& job, Rank rank, const RankRunner& runner);
  void merge(const ProgressSnapshot& other);

  template <class Archive>
  void transfer(Archive& archive) {
    archive(jobs, has_timer, delivered, progress, failure, blockages);
  }

 private:
  /// What take() has learnt of its own nodes, so that it need only visit the ranks that have ended since.
  struct History {
    std::vector<JobState> jobs;
    std::vector<std::uint32_t> ranks_left;                          // by job
    std::vector<std::size_t> ends_seen;                             // by place among the nodes
    std::pair<std::size_t, std::size_t> first_failed{SIZE_MAX, 0};  // those places, of a node and a rank
    std::string failure;
  };

  void start_history(const Fabric& fabric, std::span<const NodeId> nodes);
  void add_ends(const Fabric& fabric, HostId host, std::size_t place);

  std::shared_ptr<History> history_;  // shared, since a snapshot is copied at every judgement
};

/// Decides when a run is over.
class RunMonitor {
 public:
  explicit RunMonitor(const Fabric& fabric) : RunMonitor(fabric.experiment(), fabric.options()) {}
  /// For the hosts that a fabric with these options would run.
  RunMonitor(const Experiment& experiment, const FabricOptions& options);

  /// The first time after `time` at which to judge. The grid is fixed, so that no verdict depends on the
  /// windows.
  [[nodiscard]] Time next_judgement(Time time) const;

  /// Nothing while the run should go on. `is_silent` says that nothing will ever happen again.
  std::optional<Outcome> judge(Time now, const ProgressSnapshot& snapshot, bool is_silent = false);

  /// As of the last judgement.
  [[nodiscard]] double share_done() const { return share_done_; }
  [[nodiscard]] Time stall_timeout() const { return stall_timeout_; }

  static Outcome interrupted(Time now) { return {Status::kInterrupted, "a signal ended the run", now}; }

 private:
  const Topology& topology_;
  Time limit_;
  bool has_ranks_ = false;
  Time linger_{};  // after the last rank here, for those elsewhere that have lost an ACK
  Time stall_timeout_;
  double total_bytes_ = 0;
  double share_done_ = 0;
  std::size_t jobs_over_ = 0;  // from the first on, as far as all are
  std::int64_t progress_ = 0;
  Time last_progress_at_{};
};

}  // namespace sluice
