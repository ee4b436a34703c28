// A trial is a short run of a few of an experiment's queue pairs in the packet engine, on their own paths and
// with their own settings. Only the nodes on those paths are built.
#pragma once

#include "engine/flow/routing/router.hpp"
#include "engine/flow/trials/stopwatch.hpp"
#include "model/run_record.hpp"

namespace sluice::flow {

struct TrialFlow {
  std::uint32_t job;
  QueuePair pair;
  Bytes size;
  double offered;  ///< its NIC is shaped to the sum of these, as if its other flows took the rest
  Bytes window = kTiB;
  Time start{};
};

/// Of a trial's time. Pauses that take less are not followed.
inline constexpr double kFewPauses = 0.03;

struct TrialResult {
  struct Flow {
    Time end = kNever;
    std::vector<Bytes> acknowledged;  ///< at each multiple of the period, from 0, while it had work
    bool was_slowed = false;          ///< by its controller
    bool was_held = false;            ///< by that, or by a window
    bool has_window = false;

    /// Payload for each picosecond. The times are rounded down to samples.
    [[nodiscard]] double goodput(Time from, Time until, Time period) const;
  };

  std::vector<Flow> flows;
  Time period{};
  double paused_share = 0;  ///< of the time, at the port that was paused longest
  double answer_share = 0;  ///< what came back on the wire, for each byte that was sent
  bool has_drawn_cnps = false;
  // At the port that the trial was about.
  Bytes usual_queue = 0;
  Bytes queue_peak = 0;
};

class Trials {
 public:
  /// The experiment must outlive it.
  explicit Trials(const Experiment& experiment);

  struct Plan {
    std::vector<TrialFlow> flows;
    PortIndex port;  ///< that they all cross
    Time period;
    Time limit;
    /// The links are as they are at this time of the run, or else as they were built. It never goes back.
    std::optional<Time> at{};
    std::optional<LinkEvent> event{};  ///< in the trial's own time
  };

  /// Throws Refusal if a packet is lost, and RunError if an algorithm fails.
  TrialResult run(const Plan& plan);

  /// One of a job's collectives by itself, on the fabric as it was built.
  struct CollectivePlan {
    std::uint32_t job;
    const Collective& collective;
    std::uint32_t first_channel;
    std::map<QueuePair, double> payloads;
    double share;   ///< of those, after which it stops
    Time expected;  ///< for that much
  };
  struct CollectiveResult {
    Timing timing;
    double paused_share;
  };
  /// It throws likewise.
  CollectiveResult run(const CollectivePlan& plan);

  /// It never advances, and has no bundles.
  [[nodiscard]] Router& as_built() { return as_built_; }
  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] std::int64_t packet_hops() const { return packet_hops_; }
  /// The same, with what it took to build their nodes.
  [[nodiscard]] double cost() const { return static_cast<double>(packet_hops_ + 100 * ports_built_); }

 private:
  struct Placed {
    std::uint32_t job;
    QueuePair pair;
  };

  std::vector<Placed> set_up_jobs(const Plan& plan, Router& router);
  void shape_senders(const Plan& plan, Router& router);
  void limit_windows(const Plan& plan, const std::vector<Placed>& placed);
  [[nodiscard]] std::vector<NodeId> nodes_of(const std::vector<Placed>& flows, Router& router) const;

  std::vector<std::pair<PortIndex, QueuePair>> at_busiest_ports(const CollectivePlan& plan);
  /// Counts its packets. Returns the share of the time for which the port that was paused longest was.
  double review(const RunRecord& record, Time length, const std::string& about);

  const Experiment& experiment_;
  Experiment scratch_;
  Bundles no_bundles_;
  Router as_built_;
  Router as_planned_;
  std::int64_t count_ = 0;
  std::int64_t packet_hops_ = 0;
  std::int64_t ports_built_ = 0;
};

}  // namespace sluice::flow
