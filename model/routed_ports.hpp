// The subnets that a scenario's [[port]]s make, and what they need of each other.
#pragma once

#include "model/experiment.hpp"
#include "switch/policy/subnets.hpp"

namespace sluice {

/// Null if no port is routed. Subnets are numbered in the order of their first hosts.
std::shared_ptr<const Subnets> subnets_of(const Experiment& experiment);

/// Checks a routed port by itself and against the others, and gives it its gateway. Throws SettingError.
void settle_routed_port(PortSettings& port, const std::map<HostId, PortSettings>& others);

/// Throws InputError if the generator could not carry the job between its hosts' subnets.
void check_routed_job(const Job& job, const std::map<HostId, PortSettings>& ports);

}  // namespace sluice
