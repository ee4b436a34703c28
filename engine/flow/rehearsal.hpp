// A rehearsal finds how long a collective or a sliced message takes by itself, when only its hosts' own links
// can hold it up. It runs the real schedule, message by message, until the pace is clear.
#pragma once

#include "engine/flow/pace.hpp"

namespace sluice::flow {

struct Rehearsal {
  struct Role {
    Rank rank;
    std::unique_ptr<Schedule> schedule;
    double bytes;  ///< that it sends and receives
  };

  std::uint32_t job;
  std::vector<Role> roles{};
  double share = 1;  ///< of its bytes, after which it stops
};

/// The time at which the slowest rank has done a share of its bytes is `fill + share * streaming`.
struct Timing {
  double fill;  ///< in picoseconds
  double streaming;
  bool is_exact;  ///< it ran to its end
};

/// Which share of so many messages, on so many connections, is enough.
double share_to_rehearse(double messages, double connections);

/// The router has the links at their best. Throws Refusal.
Timing rehearse(Rehearsal rehearsal, const Experiment& experiment, Router& router, Paces& paces);

}  // namespace sluice::flow
