// `sluice switch` and `sluice gen`, which differ only in the end of the cables that they hold.
#include <unistd.h>

#include "engine/live/ports/port_engine.hpp"
#include "testbed/cli/rank_arguments.hpp"
#include "testbed/cli/scenario_command.hpp"
#include "testbed/control/control_server.hpp"

namespace sluice {
namespace {

std::vector<HostId> hosts_with_device(const Experiment& experiment, Side side, const std::string& scenario) {
  std::vector<HostId> hosts;
  for (const auto& [host, port] : experiment.ports) {
    if (device_on(side, port)) hosts.push_back(host);
  }
  if (!hosts.empty()) return hosts;
  throw InputError(fmt::format("{}: port: there is no device to open; add a [[port]] with a host and a {}",
                               scenario, side == Side::kSwitch ? "switch_device" : "host_device"));
}

std::vector<HostId> chosen_hosts(const std::string& list, const std::vector<HostId>& available) {
  try {
    std::vector<HostId> hosts = kind::HostList::parse({list});
    std::ranges::sort(hosts);
    hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
    if (std::ranges::includes(available, hosts)) return hosts;
    throw InputError("only these have a [[port]] with a host_device: " +
                     kind::HostList::print(available).text());
  } catch (const InputError& error) {
    throw InputError(fmt::format("--hosts {}: {}", list, error.what()));
  }
}

int port_command(PortArguments arguments, Side side) {
  arguments.on_real_ports = true;
  arguments.runs_switches = side == Side::kSwitch;
  ScenarioCommand command(arguments);
  const Experiment& experiment = command.only_experiment();
  if (side == Side::kGenerator) command.require_jobs(experiment);
  std::vector<HostId> hosts = hosts_with_device(experiment, side, arguments.scenario);
  if (arguments.hosts) {
    hosts = chosen_hosts(*arguments.hosts, hosts);
  } else if (const std::optional<HostId> host =
                 arguments.meet ? host_by_rank(arguments, experiment) : std::nullopt) {
    hosts = chosen_hosts(std::to_string(*host), hosts);
  }
  if (side == Side::kGenerator) command.require_whole_servers(experiment, hosts);
  const std::string socket_name = fmt::format("{}-{}", side == Side::kSwitch ? "switch" : "gen", getpid());
  ControlServer server(arguments.socket, socket_name, arguments.metrics);
  PortEngine engine(
      {.ports = {side, hosts, arguments.cores, arguments.eal_arguments,
                 side == Side::kGenerator && std::ranges::any_of(experiment.jobs, &Job::has_streams)},
       .rendezvous =
           arguments.meet ? std::optional(rendezvous_terms(command, *arguments.meet, hosts)) : std::nullopt,
       .offer_controls = std::bind_front(&ControlServer::serve, &server)});
  command.run(experiment, {.engine = &engine, .adds_side_runs = false});
  return command.report();
}

}  // namespace

int switch_command(const PortArguments& arguments) { return port_command(arguments, Side::kSwitch); }
int gen_command(const PortArguments& arguments) { return port_command(arguments, Side::kGenerator); }

}  // namespace sluice
