// The command line's side of a Rendezvous: which host a process runs, and on what terms.
#pragma once

#include "engine/rendezvous/terms.hpp"
#include "testbed/cli/commands.hpp"
#include "testbed/cli/scenario_command.hpp"

namespace sluice {

/// From --rank, or else from mpirun's or Slurm's environment; nothing if neither says. Throws InputError.
std::optional<HostId> host_by_rank(const PortArguments& arguments, const Experiment& experiment);

/// For a process with these hosts. Throws InputError.
RendezvousTerms rendezvous_terms(const ScenarioCommand& command, const std::string& address,
                                 const std::vector<HostId>& hosts);

}  // namespace sluice
