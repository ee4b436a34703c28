#include "engine/live/live_engine.hpp"

#include "engine/live/live_clock.hpp"
#include "engine/packet/lcores/eal.hpp"
#include "engine/packet/run_fabric.hpp"

namespace sluice {

LiveEngine::LiveEngine(double dilation) : dilation_(dilation) {
  EalOptions eal;
  for (const unsigned cpu : choose_cpus()) eal.workers.push_back({cpu});
  need_eal(eal);
}

std::vector<unsigned> LiveEngine::choose_cpus() {
  constexpr std::size_t kLcores = 2;
  const std::vector<unsigned> cpus = usable_cpus();
  if (cpus.size() < kLcores) {
    throw InputError(
        fmt::format("the live clock needs {} CPUs, and this process may use {}; leave out --live and "
                    "--dilate to run on the virtual clock",
                    kLcores, cpus.size()));
  }
  return {cpus.end() - kLcores, cpus.end()};  // the kernel favours the first with its own work
}

RunRecord LiveEngine::run(const Experiment& experiment, const Recording& recording, Observer& observer) {
  const LiveClockOptions clock{dilation_, [&](const Progress& progress) {
                                 observer.on_progress(progress);
                                 return !observer.wants_to_stop();
                               }};
  FabricOptions options{.nodes = {.spans_cores = true}};
  options.nodes.part.shortest_timeout = shortest_live_timeout(experiment, dilation_);
  observer.on_start(experiment);

  LiveOutcome live;
  RunRecord record =
      run_fabric(experiment, std::move(options), recording, LinkCapture::Clock::kLive, [&](Fabric& fabric) {
        LiveLcore hosts(fabric, experiment.topology.host_nodes(), dilation_);
        LiveLcore switches(fabric, experiment.topology.switch_nodes(), dilation_);
        const LcorePlan plan{{&hosts, &switches}};
        LiveLcore::connect(plan.with_nodes);
        live = run_lcores(fabric, plan, clock);
        return live.outcome;
      });
  record.live = {dilation_, live.timing};
  return record;
}

}  // namespace sluice
