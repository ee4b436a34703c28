// The command line's side of a Meeting: which host a process runs, and how its run ends with the others'.
#pragma once

#include "testbed/cli/commands.hpp"
#include "testbed/cli/scenario_command.hpp"
#include "engine/rendezvous/meeting.hpp"

namespace sluice {

/// From --rank, or else from mpirun's or Slurm's environment; nothing if neither says. Throws InputError.
std::optional<HostId> host_by_rank(const BenchArguments& arguments, const Experiment& experiment);

/// Records the result of `run`, which takes `hosts` through the meeting's first three rounds. However it
/// ends, the others learn of it.
void record_with_meeting(ScenarioCommand& command, const std::string& address,
                         const std::vector<HostId>& hosts, const std::function<RunResult(Meeting&)>& run);

}  // namespace sluice
