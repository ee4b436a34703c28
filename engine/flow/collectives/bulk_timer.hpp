#pragma once

#include "engine/flow/collectives/rehearsal.hpp"

namespace sluice::flow {

/// Says how fast a Bulk could go if nothing else were running. The network then says how fast it may.
class BulkTimer {
 public:
  /// All must outlive it.
  BulkTimer(const Experiment& experiment, Network& network, Paces& paces, Trials& trials);

  /// Sets its tail, and the limits of its parts. Throws Refusal.
  void time(Bulk& bulk, const Loads& loads);

 private:
  [[nodiscard]] bool may_congest(const Bulk& bulk) const;
  std::optional<Timing> try_in_packets(const Bulk& bulk, const Loads& loads);

  const Experiment& experiment_;
  Network& network_;
  Trials& trials_;
  Rehearsals rehearsals_;
  double spent_ = 0;  // on trials, in packet-hops
};

}  // namespace sluice::flow
