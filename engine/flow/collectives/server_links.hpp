// The links between the GPUs of a server, as the bulks that run at one time share them.
#pragma once

#include "core/deadline_tree.hpp"
#include "engine/flow/collectives/bulk.hpp"

namespace sluice::flow {

class ServerLinks {
 public:
  explicit ServerLinks(const Experiment& experiment);

  /// Alone, it is done after the bulk's time inside.
  void add(const Bulk& bulk, std::uint32_t token, Time now);
  /// Once all that begins at this instant has been added.
  void settle(Time now);

  [[nodiscard]] Time next_due() const { return ends_.earliest(); }
  /// The token of the one that is due next, which is then done.
  std::uint32_t take_due();

 private:
  struct Running {
    std::uint32_t token;
    double left;  // picoseconds, at full speed
    double speed;
    Time since;
  };

  MaxMin solver_;                 // a resource for each host
  std::vector<Running> running_;  // by FlowId
  DeadlineTree ends_;
};

}  // namespace sluice::flow
