#include "testbed/cli/rank_arguments.hpp"

#include <fmt/format.h>

#include <set>
#include <sstream>

namespace sluice {
namespace {

/// What all the processes must agree on. Their devices are their own affair.
std::string shared_part_of(const std::string& resolved) {
  std::string text = "sluice " SLUICE_VERSION "\n";
  std::istringstream lines(resolved);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("switch_device = ") && !line.starts_with("host_device = ")) text += line + "\n";
  }
  return text;
}

/// Those that take part in any job, in order. A process's rank counts through them.
std::vector<HostId> hosts_with_jobs(const Experiment& experiment) {
  std::set<HostId> hosts;
  for (const Job& job : experiment.jobs) hosts.insert(job.hosts.begin(), job.hosts.end());
  return {hosts.begin(), hosts.end()};
}

}  // namespace

std::optional<HostId> host_by_rank(const PortArguments& arguments, const Experiment& experiment) {
  std::string source = "--rank";
  std::optional<std::string> rank = arguments.rank;
  // Under mpirun within a Slurm job, Slurm's number is that of the node's daemon.
  for (const char* const variable : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    const char* const value = secure_getenv(variable);
    if (!rank && value != nullptr) std::tie(source, rank) = std::pair(variable, value);
  }
  if (!rank) return std::nullopt;
  const std::vector<HostId> hosts = hosts_with_jobs(experiment);
  try {
    return hosts[static_cast<std::size_t>(kind::Integer{0, std::ssize(hosts) - 1}.parse({*rank}))];
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}, since the jobs have {} hosts", source, error.what(), hosts.size()));
  }
}

RendezvousTerms rendezvous_terms(const ScenarioCommand& command, const std::string& address,
                                 const std::vector<HostId>& hosts) {
  const Experiment& experiment = command.experiments().front();
  RendezvousTerms terms{address,
                        {},
                        hosts_with_jobs(experiment),
                        shared_part_of(command.resolved()),
                        experiment.verbs.meeting_timeout};
  std::ranges::set_intersection(hosts, terms.all_hosts, std::back_inserter(terms.own_hosts));
  if (terms.own_hosts.empty()) throw InputError("no job has a rank on the hosts of this generator");
  return terms;
}

}  // namespace sluice
