#include "engine/packet/partial_run.hpp"

#include "engine/packet/window_loop.hpp"

namespace sluice {

RunRecord run_part(const Experiment& experiment, const PartialRun& part) {
  Fabric fabric(experiment, {.nodes = {.part = {.only = part.nodes}, .fixed_routes = part.routes}});
  const auto has_ended = [&](NodeId node) {
    return !experiment.topology.is_host(node) ||
           fabric.host(node).tally().ends.size() >= fabric.ranks_on(node).size();
  };
  const PartialRun::Progress progress = [&](const auto& visit) {
    for (const NodeId node : part.nodes) {
      if (!experiment.topology.is_host(node)) break;
      for (const auto& flow : fabric.host(node).requesters())
        visit(node, flow->local_qp(), flow->bytes_acknowledged());
    }
  };
  Outcome outcome{Status::kInterrupted};
  for (WindowLoop loop(fabric, part.nodes); outcome.stopped_at < part.limit;) {
    outcome.stopped_at =
        earlier(later(outcome.stopped_at, loop.next_work()) + part.between_looks, part.limit);
    loop.run_until(outcome.stopped_at, 1);
    if (std::ranges::all_of(part.nodes, has_ended)) outcome.status = Status::kCompleted;
    if ((part.has_seen_enough && part.has_seen_enough(outcome.stopped_at, progress)) ||
        outcome.status == Status::kCompleted)
      break;
  }
  return fabric.take_record(outcome);
}

}  // namespace sluice
