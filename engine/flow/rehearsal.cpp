#include "engine/flow/rehearsal.hpp"

#include "engine/flow/carrier.hpp"

namespace sluice::flow {
namespace {

class Watcher final : public Carrier::Delegate {
 public:
  Watcher(Stopwatch& stopwatch, std::uint32_t stripes) : stopwatch_(stopwatch), stripes_(stripes) {}

  void on_delivered(const OutgoingMessage& message, Time now) override {
    stopwatch_.add(pair_key(message.id.peer, message.id.channel / stripes_),
                   static_cast<double>(message.size) * message.link_share, now);
  }

 private:
  Stopwatch& stopwatch_;
  std::uint32_t stripes_;
};

}  // namespace

double share_to_rehearse(double messages, double connections) {
  const double kOnEachConnection = getenv("K") ? atof(getenv("K")) : 32;
  constexpr double kInAnyCase = 8000;
  const double share = std::max(kOnEachConnection * connections, kInAnyCase) / std::max(messages, 1.0);
  return share < 0.4 ? share : 1;
}

Timing rehearse(Rehearsal rehearsal, const Experiment& experiment, Router& router, Paces& paces) {
  Stopwatch stopwatch(rehearsal.share);
  for (const Rehearsal::Arrival& each : rehearsal.arrivals)
    stopwatch.expect(pair_key(each.to, each.channel), static_cast<double>(each.bytes));
  Watcher watcher(stopwatch, experiment.jobs[rehearsal.job].stripes);
  Network network(experiment, router, paces, Network::Scope::kHostLinks);
  Carrier carrier(experiment, network, watcher);
  for (Rehearsal::Role& role : rehearsal.roles)
    carrier.add_rank({rehearsal.job, role.rank}, std::move(role.schedule), {});
  Time now{};
  while (!carrier.has_finished() && !stopwatch.has_seen_enough()) {
    if ((now = carrier.next_due()) == kNever) throw std::logic_error("a collective cannot end by itself");
    carrier.run_due(now);
    network.settle(now);
  }
  return stopwatch.timing(now);
}

}  // namespace sluice::flow
