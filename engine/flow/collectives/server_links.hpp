// The links between the GPUs of a server, as the bulks that run at one time share them with each other, and
// with single messages.
#pragma once

#include "core/deadline_tree.hpp"
#include "engine/flow/collectives/bulk.hpp"

namespace sluice::flow {

class ServerLinks {
 public:
  explicit ServerLinks(const Experiment& experiment);

  /// Alone, it is done after the bulk's time inside.
  void add(const Bulk& bulk, std::uint32_t token, Time now);
  /// For a message that takes so long alone, out of the GPU or into it: a bulk needs both directions. Says
  /// how long it takes beside the bulks, which get what it leaves.
  Time take(std::uint32_t job, HostId gpu, Time from, Time alone);
  /// How much longer than that the job's messages may have waited, at its worst GPU.
  [[nodiscard]] Time doubt_of(std::uint32_t job) const;
  /// Once all that begins at this instant has been added.
  void settle(Time now);

  [[nodiscard]] Time next_due() const { return earlier(ends_.earliest(), messages_end_.earliest()); }
  /// The token of a bulk that is done, if any is.
  std::optional<std::uint32_t> take_due(Time now);

 private:
  struct Running {
    std::uint32_t token;
    // In picoseconds, at full speed.
    double queued;
    double left;
    double speed;
    Time since;
  };

  Rate rate_;
  MaxMin solver_;                 // a resource for each host
  std::vector<Running> running_;  // by FlowId
  DeadlineTree ends_;
  DeadlineTree messages_end_;                                // by host
  std::map<std::pair<std::uint32_t, HostId>, Time> doubts_;  // by job and host
};

}  // namespace sluice::flow
