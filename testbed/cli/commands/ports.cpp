// `sluice switch` and `sluice gen`, which differ only in the end of the cables that they hold.
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "engine/live/ports/port_set.hpp"
#include "testbed/cli/gathering.hpp"
#include "testbed/cli/interrupts.hpp"
#include "testbed/cli/progress_line.hpp"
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

/// Starts and ends the hosts with the rendezvous's rounds. They answer ARP meanwhile, which real NICs need to
/// get ready.
LiveClockOptions following(Rendezvous& rendezvous, Fabric& fabric, const LiveClockOptions& plain) {
  const auto is_done = std::make_shared<std::atomic<bool>>(false);
  const auto started = std::make_shared<std::vector<char>>(fabric.options().hosts.size());  // by lcore
  rendezvous.announce(Rendezvous::Round::kReady);
  return {
      .observer =
          [&rendezvous, plain, is_done](const Progress& progress) {
            if (*is_done) rendezvous.announce(Rendezvous::Round::kFinished);
            return plain.observer(progress) && !rendezvous.has_failed();
          },
      .commands =
          [&rendezvous, &fabric, plain, started](std::size_t lcore, std::span<const NodeId> hosts, Time now) {
            const bool starts =
                rendezvous.is_past(Rendezvous::Round::kReady) && std::exchange((*started)[lcore], 1) == 0;
            for (const NodeId host : hosts.first(starts ? hosts.size() : 0))
              fabric.host(host).start_jobs(now);
            return plain.commands(lcore, hosts, now) || starts;
          },
      .may_finish =
          [&rendezvous, is_done] {
            *is_done = true;
            return rendezvous.is_past(Rendezvous::Round::kFinished);
          }};
}

RunResult run_on(PortSet& ports, FabricOptions options, const ControlServer& server,
                 const Experiment& experiment, Side side, Rendezvous* rendezvous) {
  PeerInfos peer_infos;
  if (rendezvous != nullptr) {
    for (const HostId host : options.hosts) peer_infos[host] = {false, experiment.ports.at(host).address()};
    spdlog::info("waiting for the other ranks");
    peer_infos = rendezvous->exchange(peer_infos);
    options.peer_infos = &peer_infos;
  }
  Fabric fabric(experiment, std::move(options));
  const bool has_ranks = std::ranges::any_of(
      experiment.jobs, [&](const Job& job) { return fabric.options().ranks_here(job) > 0; });
  if (side == Side::kGenerator && !has_ranks)
    throw InputError("no job has a rank on the hosts of this generator");
  spdlog::info(has_ranks ? "the jobs start when all their ranks have answered"
                         : "switching; Ctrl-C ends it and prints the counters");
  ProgressLine line(experiment);
  const ProgressObserver observer = [&](const Progress& progress) {
    if (has_ranks) line.update(progress);
    return !was_interrupted();
  };
  const auto device_drops = [&ports](LinkEnd end) { return ports.drops_at(end); };
  LiveOutcome live = [&] {
    Mailbox mailbox(ports.node_lcores());
    Controls controls(fabric, mailbox, device_drops);
    const ControlServer::Serving serving(server, controls);
    const std::unique_ptr<Mailbox, void (*)(Mailbox*)> closer(&mailbox, [](Mailbox* open) { open->close(); });
    const LiveClockOptions plain{.observer = observer,
                                 .commands = std::bind_front(&Mailbox::serve, &mailbox)};
    return ports.run(fabric, rendezvous != nullptr ? following(*rendezvous, fabric, plain) : plain);
  }();
  // A signal is how a switch is meant to end.
  if (!has_ranks && live.outcome.status == Status::kInterrupted)
    live.outcome = {Status::kCompleted, "", live.outcome.stopped_at};
  RunResult result = measure(fabric, live.outcome, LiveResult{1, live.timing}, device_drops);
  const std::size_t leaked_in_fabric = fabric.dismantle();
  result.leaked_mbufs = leaked_in_fabric + ports.close();
  return result;
}

int port_command(const PortArguments& arguments, Side side) {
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
  const ControlServer server(
      arguments.socket ? std::filesystem::path(*arguments.socket) : socket_folder() / socket_name,
      arguments.metrics);
  const auto run = [&](Rendezvous* rendezvous) {
    PortSet ports(experiment, {side, hosts, arguments.cores, arguments.eal_arguments,
                               [](const std::string& text) { spdlog::info("{}", text); },
                               [](const std::string& text) { spdlog::warn("{}", text); }});
    return command.observe(experiment, LinkCapture::Clock::kWall,
                           ports.prepare([] { return !was_interrupted(); }), [&](FabricOptions options) {
                             return run_on(ports, std::move(options), server, experiment, side, rendezvous);
                           });
  };
  if (arguments.meet) {
    record_with_rendezvous(command, *arguments.meet, hosts,
                           [&](Rendezvous& rendezvous) { return run(&rendezvous); });
  } else {
    command.record([&] { return run(nullptr); });
  }
  return command.report();
}

}  // namespace

int switch_command(const PortArguments& arguments) { return port_command(arguments, Side::kSwitch); }
int gen_command(const PortArguments& arguments) { return port_command(arguments, Side::kGenerator); }

}  // namespace sluice
