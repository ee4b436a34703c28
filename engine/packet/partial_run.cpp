#include "engine/packet/partial_run.hpp"

#include "engine/packet/window_loop.hpp"

namespace sluice {

RunRecord run_part(const Experiment& experiment, const std::vector<NodeId>& nodes, Time limit) {
  constexpr int kMostLooks = 1024;
  Fabric fabric(experiment, {.nodes = {.part = {.only = nodes}}});
  Outcome outcome{Status::kInterrupted};
  {
    WindowLoop loop(fabric, nodes);
    const auto has_ended = [&](NodeId node) {
      return !experiment.topology.is_host(node) ||
             fabric.host(node).tally().ends.size() >= fabric.ranks_on(node).size();
    };
    while (outcome.stopped_at < limit && outcome.status != Status::kCompleted) {
      outcome.stopped_at = earlier(outcome.stopped_at + later(limit / kMostLooks, 10us), limit);
      loop.run_until(outcome.stopped_at, 1);
      if (std::ranges::all_of(nodes, has_ended)) outcome.status = Status::kCompleted;
    }
  }
  return fabric.take_record(outcome);
}

}  // namespace sluice
