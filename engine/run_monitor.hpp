#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/deadlock.hpp"
#include "engine/local_part.hpp"

namespace sluice {

/// How far some hosts' ranks have come, and what is stuck in some switches.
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

  void merge(const ProgressSnapshot& other);

  template <class Archive>
  void serialize(Archive& archive) {
    archive(jobs, has_timer, delivered, progress, failure, blockages);
  }
};

/// For ProgressSnapshot::failure, of a rank that has given up on a peer.
std::string describe_failure(const Topology& topology, const Job& job, Rank rank, const RankRunner& runner);

/// The longest retransmission timeout of any of its ranks, wherever they run.
Time longest_timeout_on_ports(const Job& job, const LocalPart& part);

/// Decides when a run is over.
class RunMonitor {
 public:
  RunMonitor(const Experiment& experiment, const LocalPart& part);

  /// The first time after `time` at which to judge. The grid is fixed, so that no verdict depends on the
  /// windows.
  [[nodiscard]] Time next_judgement(Time time) const;

  /// Nothing while the run should go on. `is_silent` says that nothing will ever happen again.
  std::optional<Outcome> judge(Time now, const ProgressSnapshot& snapshot, bool is_silent = false);

  /// As of the last judgement.
  [[nodiscard]] double share_done() const { return share_done_; }
  /// All its results are in, and it stays only to answer ranks elsewhere.
  [[nodiscard]] bool only_lingers() const { return only_lingers_; }
  [[nodiscard]] Time stall_timeout() const { return stall_timeout_; }

 private:
  const Topology& topology_;
  Time limit_;
  bool has_ranks_ = false;
  bool has_streams_ = false;
  bool only_lingers_ = false;
  Time linger_{};  // after the last rank here: for streams, and for ranks elsewhere that have lost an ACK
  Time stall_timeout_;
  double total_bytes_ = 0;
  double share_done_ = 0;
  std::size_t jobs_over_ = 0;  // from the first on, as far as all are
  std::int64_t progress_ = 0;
  Time last_progress_at_{};
};

}  // namespace sluice
