// The command line's side of a Rendezvous: which host a process runs, and how its run ends with the others'.
#pragma once

#include "engine/rendezvous/rendezvous.hpp"
#include "testbed/cli/commands.hpp"
#include "testbed/cli/scenario_command.hpp"

namespace sluice {

/// From --rank, or else from mpirun's or Slurm's environment; nothing if neither says. Throws InputError.
std::optional<HostId> host_by_rank(const PortArguments& arguments, const Experiment& experiment);

/// Records the result of `run`, which takes `hosts` through the rendezvous's first three rounds. However it
/// ends, the others learn of it.
void record_with_rendezvous(ScenarioCommand& command, const std::string& address,
                            const std::vector<HostId>& hosts,
                            const std::function<RunResult(Rendezvous&)>& run);

}  // namespace sluice
