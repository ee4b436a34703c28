#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "core/units.hpp"
#include "testbed/control/sockets.hpp"
#include "wire/format/address.hpp"

namespace sluice {

struct RendezvousTerms {
  std::string address;  ///< [HOST:]PORT, where the process with the first host listens
  std::vector<HostId> own_hosts;
  std::vector<HostId> all_hosts;  ///< sorted
  std::string scenario;           ///< all must have the same
  Time timeout;
};

/// The middle of a Rendezvous. Every process connects to it and says
///
///     {"hosts": [...], "scenario": "..."}   once
///     {"part": ...}                         in each round, and gets {"parts": [...]} when all have
///     {"error": "..."}                      to give up, which all are told
///
/// After a request to stop it stays a little, until all have left or have been told what went wrong.
void serve_rendezvous(const std::stop_token& stop, const Socket& listener, const RendezvousTerms& terms);

}  // namespace sluice
