// A rehearsal finds how long a collective or a sliced message takes by itself, when only its hosts' own links
// can hold it up. It runs the real schedule, message by message, until the pace is clear.
#pragma once

#include "engine/flow/pace.hpp"
#include "engine/flow/stopwatch.hpp"

namespace sluice::flow {

struct Rehearsal {
  struct Role {
    Rank rank;
    std::unique_ptr<Schedule> schedule;
  };
  struct Arrival {
    Rank to;
    std::uint32_t channel;  ///< of its schedule
    Bytes bytes;
  };

  std::uint32_t job;
  std::vector<Role> roles{};
  std::vector<Arrival> arrivals{};
  double share = 1;  ///< of its bytes, after which it stops
};

/// Which share of so many messages, on so many connections, is enough.
double share_to_rehearse(double messages, double connections);

/// The router has the links at their best. Throws Refusal.
Timing rehearse(Rehearsal rehearsal, const Experiment& experiment, Router& router, Paces& paces);

}  // namespace sluice::flow
