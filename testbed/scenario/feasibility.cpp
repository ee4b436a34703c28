#include "testbed/scenario/feasibility.hpp"

#include <fmt/format.h>

#include <set>

#include "core/quantity.hpp"
#include "wire/segments.hpp"
#include "wire/telemetry.hpp"

namespace sluice {
namespace {

constexpr Time kLongestJob = 24h;

/// A switch pauses the priority that it sees, and a NIC stops the priority that it queued in.
void check_classification(const Experiment& experiment, const Job& job, const Section& section) {
  const Priority priority = job.settings.priority;
  std::set<std::pair<const NicProfile*, const SwitchSettings*>> seen;
  for (Rank rank = 0; rank < job.hosts.size(); ++rank) {
    const NodeId leaf = experiment.topology.peer_of({job.hosts[rank], 0}).node;
    if (!seen.emplace(job.nics[rank].get(), experiment.switches[leaf].get()).second) continue;
    const NicSettings& nic = job.nics[rank]->settings;
    const Classifier classifier = experiment.switches[leaf]->classifier();
    const bool by_dscp = classifier.trust == Trust::kDscp;
    const Priority by_tag = nic.vlan ? priority : 0;
    const Priority at_switch = by_dscp ? classifier.priority_of_dscp[nic.dscp_for(priority)] : by_tag;
    if (at_switch == priority) continue;
    section.warn(
        "priority",
        fmt::format("the NIC queues this job in priority {}, but {} puts it in priority {}, so pauses will "
                    "not stop it; {}",
                    priority, experiment.topology.name_of(leaf), at_switch,
                    by_dscp ? fmt::format("map DSCP {} in switch.dscp_map", nic.dscp_for(priority))
                            : "set nic.vlan, which gives frames a PCP"));
  }
}

bool switches_move_flows(const Experiment& experiment) {
  for (const NodeId node : experiment.topology.switch_nodes()) {
    const auto has_choice = [](const std::vector<PortId>& group) { return group.size() > 1; };
    const Balance balance = experiment.switches[node]->balance;
    if (balance != Balance::kEcmp && balance != Balance::kFlowlet &&
        std::ranges::any_of(experiment.routes[node]->groups, has_choice))
      return true;
  }
  return false;
}

/// The controller, path chooser, transport and balancer combine freely, but for these.
void check_combination(const Experiment& experiment, const NicProfile& nic, std::size_t most_switches,
                       const Section& section) {
  const NicSettings& settings = nic.settings;
  const bool has_source_routes = settings.routing == Routing::kSrv6;
  if (nic.paths->needs().probes && !settings.is_mrc())
    section.fail("nic.paths", fmt::format(R"("{}" sends probes, which only nic.transport = "mrc" has)",
                                          settings.paths_name()));
  if (has_source_routes && !settings.is_mrc())
    section.fail("nic.routing", R"(srv6 needs nic.transport = "mrc")");
  if (has_source_routes && most_switches > segments::kMostSwitches)
    section.fail("nic.routing", fmt::format("an SRv6 address holds {} switches, and a path here has {}",
                                            segments::kMostSwitches, most_switches));
  if (!settings.carries_telemetry) return;
  if (nic.paths->needs().sprays || (!has_source_routes && switches_move_flows(experiment))) {
    section.fail(
        "nic.cc",
        fmt::format(R"("{}" compares telemetry from one packet to the next, so they must keep to one path: )"
                    R"(use nic.paths = "single", and switch.balance = "ecmp" or "flowlet")",
                    settings.cc_name()));
  }
  if (most_switches > telemetry::kMostHops)
    section.fail("nic.cc", fmt::format("a packet holds the telemetry of {} switches, and a path here has {}",
                                       telemetry::kMostHops, most_switches));
}

/// The switch's own table if that has the key, or else the one for all switches.
Section home_of(const std::string& key, const std::string& switch_name, const Section& root) {
  const Section own = root.child("node").child(switch_name).child("switch");
  return own.has(key) ? own : root.child("switch");
}

}  // namespace

void check_job(const Experiment& experiment, Job& job, PathModel& paths, const Section& section) {
  const Topology& topology = experiment.topology;
  std::size_t most_switches = 0;
  bool has_inside = false;
  job.for_each_pair([&](Rank from_rank, Rank to_rank) {
    const HostId from = job.hosts[from_rank];
    const HostId to = job.hosts[to_rank];
    has_inside |= paths.is_inside(from, to);
    if (paths.is_inside(from, to)) return;
    if (paths.connects(from, to)) {
      most_switches = std::max(most_switches, paths.switches_between(from, to));
      return;
    }
    section.fail(
        section.has("to") ? "to" : "hosts",
        fmt::format("host{} is unreachable from host{}: no links lead from {} to {}; add a [[topology.link]]",
                    to, from, topology.name_of(topology.peer_of({from, 0}).node),
                    topology.name_of(topology.peer_of({to, 0}).node)));
  });
  if (most_switches == 0) {
    section.warn("", has_inside ? fmt::format("no byte of this job on {} hosts will cross the fabric, since "
                                              "it all stays inside servers of {} GPUs; "
                                              "give it more hosts, or lower topology.gpus_per_server",
                                              job.hosts.size(), experiment.servers.gpus)
                                : "no byte of this job will cross the fabric, since it sends nothing");
  }
  job.ideal = paths.ideal_time(job);
  if (job.ideal > kLongestJob) {
    section.fail(
        "size", "at these rates the job would take over 24 hours of fabric time, which is the most possible");
  }
  for (const auto& nic : std::set(job.nics.begin(), job.nics.end()))
    check_combination(experiment, *nic, most_switches, section);
  check_classification(experiment, job, section);
}

void check_switches(const Experiment& experiment, const Section& root) {
  std::set<const SwitchSettings*> warned;
  for (NodeId node = experiment.topology.host_count(); node < experiment.topology.node_count(); ++node) {
    const std::string name = experiment.topology.name_of(node);
    try {
      (void)experiment.checked_plan(node, *experiment.switches[node]);
    } catch (const SettingError& error) {
      home_of(error.key(), name, root).fail(error.key(), fmt::format("in {}, {}", name, error.what()));
    }

    const BufferSettings& buffer = experiment.switches[node]->buffer;
    if (!buffer.headroom || buffer.lossless_mask() == 0) continue;
    Bytes needed = 0;
    for (const PauseLoop& loop : experiment.pause_loops(node))
      needed = std::max(needed, headroom_needed(loop, experiment.largest_frame));
    if (*buffer.headroom >= needed || !warned.insert(experiment.switches[node].get()).second) continue;
    home_of("headroom", name, root)
        .warn("headroom", fmt::format("in {}, {} is less than the {} B that can arrive after a pause, so "
                                      "lossless priorities may drop",
                                      name, format_size(*buffer.headroom), needed));
  }
}

}  // namespace sluice
