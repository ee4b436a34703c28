#include "scenario/feasibility.hpp"

#include <fmt/format.h>

#include <bit>
#include <map>
#include <set>

#include "core/quantity.hpp"
#include "model/traffic_class.hpp"
#include "wire/format/segments.hpp"
#include "wire/format/stream_packet.hpp"
#include "wire/format/telemetry.hpp"

namespace sluice {
namespace {

constexpr Time kLongestJob = 24h;

/// A switch pauses the priority that it sees, and a NIC stops the priority that it queued in.
void check_classification(const Experiment& experiment, const Job& job, const Section& section) {
  std::set<std::pair<const NicProfile*, const SwitchSettings*>> seen;
  for (Rank rank = 0; rank < job.hosts.size(); ++rank) {
    const SwitchSettings& settings = experiment.leaf_settings(job.hosts[rank]);
    if (!seen.emplace(job.nics[rank].get(), &settings).second) continue;
    const NicSettings& nic = job.nics[rank]->settings;
    const auto mismatch = [&](const char* what, TrafficClass traffic, const char* effect) {
      return fmt::format("the NIC queues {} in priority {}, but {} puts it in priority {}, so {}; {}", what,
                         job.lanes[traffic.priority],
                         experiment.topology.name_of(experiment.topology.peer_of({job.hosts[rank], 0}).node),
                         traffic.queue_at(settings), effect,
                         settings.trust == Trust::kDscp
                             ? fmt::format("map DSCP {} in switch.dscp_map", traffic.dscp)
                             : "set nic.vlan, which gives frames a PCP");
    };
    const TrafficClass data = data_class(nic, job.settings.priority);
    for (const auto& [what, traffic] :
         {std::pair("this job", data), std::pair("a CNP", control_class(nic))}) {
      const PriorityMask queues = mask_of(traffic.queue_at(settings)) | mask_of(job.lanes[traffic.priority]);
      if (settings.buffer.uses_credits() && !std::has_single_bit(queues) &&
          (queues & settings.buffer.lossless_mask()) != 0)
        section.fail("priority", mismatch(what, traffic, "their credits would not add up"));
    }
    if (data.queue_at(settings) != job.lane())
      section.warn("priority", mismatch("this job", data, "pauses will not stop it"));
  }
}

/// The controller, path chooser, transport and balancer combine freely, but for these.
void check_combination(const Experiment& experiment, const NicProfile& nic, std::size_t most_switches,
                       const Section& section) {
  const NicSettings& settings = nic.settings;
  const bool has_source_routes = settings.routing == Routing::kSrv6;
  if (!settings.transport->steers_paths) {
    const std::string fitting = Registry<TransportKind>::quoted_names(&TransportKind::steers_paths);
    if (nic.paths->needs().probes)
      section.fail("nic.paths", fmt::format(R"("{}" sends probes, which only nic.transport = {} has)",
                                            settings.paths_name(), fitting));
    if (has_source_routes) section.fail("nic.routing", "srv6 needs nic.transport = " + fitting);
  }
  if (has_source_routes && most_switches > segments::kMostSwitches)
    section.fail("nic.routing", fmt::format("an SRv6 address holds {} switches, and a path here has {}",
                                            segments::kMostSwitches, most_switches));
  if (settings.telemetry.hops == 0) return;
  if (nic.paths->needs().sprays || (!has_source_routes && spraying_switch(experiment))) {
    section.fail(
        "nic.cc",
        fmt::format(R"("{}" compares telemetry from one packet to the next, so they must keep to one path: )"
                    R"(use nic.paths = "single", and a switch.balance that does not spray, such as "ecmp")",
                    settings.cc_name()));
  }
  if (most_switches > TelemetryShape::kMostHops)
    section.fail("nic.cc", fmt::format("a packet holds the telemetry of {} switches, and a path here has {}",
                                       TelemetryShape::kMostHops, most_switches));
}

void make_room_for_telemetry(Job& job, std::size_t most_switches) {
  std::map<std::shared_ptr<const NicProfile>, std::shared_ptr<const NicProfile>> widened;
  for (std::shared_ptr<const NicProfile>& nic : job.nics) {
    if (nic->settings.telemetry.hops == 0 || most_switches <= nic->settings.telemetry.hops) continue;
    std::shared_ptr<const NicProfile>& wider = widened[nic];
    if (!wider) {
      NicProfile copy = *nic;
      copy.settings.telemetry.hops =
          static_cast<unsigned>(std::min<std::size_t>(most_switches, TelemetryShape::kMostHops));
      wider = std::make_shared<const NicProfile>(std::move(copy));
    }
    nic = wider;
  }
}

void check_streams(const Experiment& experiment, const Job& job, const Section& section) {
  if (job.settings.verify) section.fail("verify", "a stream's frames carry only zeros");
  if (job.settings.operation != RdmaOperation::kWrite)
    section.fail("operation", "a stream's frames are always WRITEs");
  if (job.nic_routes)
    section.fail("from", "a stream's hosts need NICs of their own, on one rail if there are only rails");
  if (job.settings.clear_to_send) section.fail("clear_to_send", "a stream waits for nobody");
  if (experiment.topology.plane_count() > 1)
    section.fail("pattern", "a stream takes one cable, so topology.planes must be 1");
  for (const Stream& stream : job.workload->streams()) {
    if (experiment.servers.joins(job.hosts[stream.from], job.hosts[stream.to]))
      section.fail("to", fmt::format("host{} and host{} are in one server, where there are no frames",
                                     job.hosts[stream.from], job.hosts[stream.to]));
    const NicSettings& nic = job.nics[stream.from]->settings;
    const Bytes least = Encapsulation{nic.ip == IpVersion::kV6, nic.vlan}.frame_size(kUcSendOnly, 0);
    if (std::ranges::min(stream.shape.sizes) < least)
      section.fail("frame_size", fmt::format("with this nic.ip and nic.vlan, a RoCE frame has at least {} B",
                                             least + kFcsSize));
  }
}

void check_operation(RdmaOperation operation, const NicProfile& nic, const Section& section) {
  const NicSettings& settings = nic.settings;
  if (operation != RdmaOperation::kWrite && settings.transport->why_only_write != nullptr)
    section.fail("operation",
                 fmt::format(R"(nic.transport = "{}" has no {}: {}; use "rc")", settings.transport.name(),
                             title_of(operation), settings.transport->why_only_write));
  if (operation != RdmaOperation::kRead) return;
  const auto refuse = [&](const std::string& what, const char* remedy) {
    section.fail("operation", fmt::format("nothing acknowledges READ responses, and {}; {}", what, remedy));
  };
  if (nic.algorithm->needs().feedback || nic.algorithm->needs().telemetry ||
      nic.algorithm->needs().picks_paths)
    refuse(fmt::format(R"(nic.cc = "{}" steers by ACKs)", settings.cc_name()), R"(use "dcqcn" or "none")");
  if (nic.algorithm->needs().tags)
    section.fail(
        "operation",
        fmt::format(R"(READ responses have no room for the tags of nic.cc = "{}"; use "dcqcn" or "none")",
                    settings.cc_name()));
  if (nic.paths->needs().feedback)
    refuse(fmt::format(R"(nic.paths = "{}" steers by ACKs)", settings.paths_name()), R"(use "single")");
  if (settings.window_follows_rate)
    refuse("the end that keeps the window does not know the rate", "turn nic.window_follows_rate off");
}

/// The switch's own table if that has the key, or else the one for all switches.
Section home_of(const std::string& key, const std::string& switch_name, const Section& root) {
  const Section own = root.child("node").child(switch_name).child("switch");
  return own.has(key) ? own : root.child("switch");
}

/// Both ends of every cable must count the same frames against the same lanes.
void check_credits(const Experiment& experiment, NodeId node, const Section& root) {
  const SwitchSettings& own = *experiment.switches[node];
  const SwitchSettings& first = *experiment.switches[experiment.topology.host_count()];
  const std::string name = experiment.topology.name_of(node);
  if (own.link_layer == LinkLayer::kInfiniBand && !own.buffer.uses_credits())
    home_of("flow_control", name, root)
        .fail(
            "flow_control",
            R"(InfiniBand has credits; for another kind of flow control, set switch.link_layer = "ethernet")");
  if (!own.buffer.uses_credits() && !first.buffer.uses_credits()) return;
  const std::string first_name = experiment.topology.name_of(experiment.topology.host_count());
  const auto require = [&](const char* key, bool is_same) {
    if (is_same) return;
    home_of(key, root.child("node").child(name).child("switch").has(key) ? name : first_name, root)
        .fail(key, fmt::format("with credits, all switches must agree on this, but {} and {} do not",
                               first_name, name));
  };
  // A switch with PFC may stand beside one with credits, but none that is lossy.
  require("flow_control", (own.buffer.flow_control == FlowControl::kNone) ==
                              (first.buffer.flow_control == FlowControl::kNone));
  require("lanes", own.buffer.lane_map() == first.buffer.lane_map());
  require("lossless", own.buffer.lossless_mask() == first.buffer.lossless_mask());
  require("trust", own.trust == first.trust);
  require("dscp_map", own.classifier().priority_of_dscp == first.classifier().priority_of_dscp);
  if (own.buffer.uses_credits() && own.watchdog.action == WatchdogSettings::Action::kForward)
    home_of("watchdog.action", name, root)
        .fail("watchdog.action", "nothing can be forwarded without credit; use drop or alert");
}

void check_schedulers_of_nics(const Experiment& experiment, const Section& root) {
  for (const HostId host : experiment.topology.host_nodes()) {
    try {
      experiment.nics[host]->settings.scheduler.check(experiment.topology.link_at({host, 0}).rate);
    } catch (const SettingError& error) {
      const Section own = root.child("node").child(experiment.topology.name_of(host)).child("nic");
      (own.has(error.key()) ? own : root.child("nic"))
          .fail(error.key(), fmt::format("in host{}, {}", host, error.what()));
    }
  }
}

}  // namespace

void check_job(const Experiment& experiment, Job& job, PathModel& paths, const Section& section) {
  if (job.has_streams()) check_streams(experiment, job, section);
  const Topology& topology = experiment.topology;
  std::size_t most_switches = 0;
  bool has_inside = job.model_step && job.model_step->inside_bytes > 0;
  job.for_each_pair([&](Rank from_rank, Rank to_rank) {
    const HostId from = job.hosts[from_rank];
    const HostId to = job.hosts[to_rank];
    has_inside |= paths.is_inside(from, to);
    if (paths.is_inside(from, to)) return;
    if (paths.connects(from, to)) {
      most_switches = std::max(most_switches, paths.switches_between(from, to));
      return;
    }
    const char* const key = section.has("to") ? "to" : "hosts";
    if (const Servers& servers = experiment.servers; servers.has_only_rails) {
      section.fail(key, fmt::format("host{} is unreachable from host{}: with only rails, host{} would have "
                                    "to pass the data on, and it is not in the job",
                                    to, from, from - from % servers.gpus + to % servers.gpus));
    }
    section.fail(
        key, fmt::format("{} is unreachable from {}: no links lead from {} to {}; add a [[topology.link]]",
                         topology.name_of(to), topology.name_of(from),
                         topology.name_of(topology.peer_of({from, 0}).node),
                         topology.name_of(topology.peer_of({to, 0}).node)));
  });
  for (const std::string& key : job.needs.ignored_keys)
    section.warn(key, "this has no effect under NCCL, which server.model asks for");
  if (most_switches == 0 && !job.is_scaled) {
    section.warn("", has_inside ? fmt::format("no byte of this job on {} hosts will cross the fabric, since "
                                              "it all stays inside servers of {} GPUs; "
                                              "give it more hosts, or lower topology.gpus_per_server",
                                              job.hosts.size(), experiment.servers.gpus)
                                : "no byte of this job will cross the fabric, since it sends nothing");
  }
  make_room_for_telemetry(job, most_switches);
  job.ideal = paths.ideal_time(job);
  if (job.ideal > kLongestJob) {
    section.fail(
        job.has_streams() ? "count" : (job.model_step ? "" : "size"),
        "at these rates the job would take over 24 hours of fabric time, which is the most possible");
  }
  for (const auto& nic : std::set(job.nics.begin(), job.nics.end())) {
    check_operation(job.settings.operation, *nic, section);
    check_combination(experiment, *nic, most_switches, section);
  }
  check_classification(experiment, job, section);
  if (const auto obstacle = experiment.partitions.obstacle_to(job, experiment.servers))
    section.warn("partition", *obstacle + ", so the switches will drop its packets");
}

void check_reductions(const Experiment& experiment, const Job& job, const Section& section) {
  if (job.reductions.empty()) return;
  const auto require = [&](bool holds, const char* what) {
    if (!holds)
      section.fail("", fmt::format("to add up its all-reduce in the switches, as nccl.collnet_enable or a "
                                   "collnet algorithm asks, takes {}",
                                   what));
  };
  require(job.is_lossless && std::ranges::all_of(experiment.switches,
                                                 [](const auto& settings) {
                                                   return !settings || settings->buffer.uses_credits();
                                                 }),
          R"(credits for its priority in every switch, as with preset = "infiniband")");
  require(experiment.loses_from == kNever || !experiment.ports.empty(),
          "a fabric that loses nothing: no loss, no faults, and no link that goes down");
  require(job.settings.operation == RdmaOperation::kWrite, R"(operation = "write")");
  const NicSettings& first = job.nics.front()->settings;
  for (const auto& nic : std::set(job.nics.begin(), job.nics.end())) {
    const NicSettings& own = nic->settings;
    require(!own.transport->has_sacks && !own.transport->has_short_timeouts && !nic->paths->needs().sprays &&
                !own.telemetry.is_tagged,
            "nic.transport rc or rc-ooo on a single path, and a controller without tags");
    require(own.largest_frame() == first.largest_frame() && own.mtu == first.mtu &&
                own.first_psn == first.first_psn,
            "the same packets from every NIC");
  }
}

void check_nodes(const Experiment& experiment, const Section& root, bool allows_small_buffers) {
  check_schedulers_of_nics(experiment, root);
  std::set<const SwitchSettings*> warned;
  for (NodeId node = experiment.topology.host_count(); node < experiment.topology.node_count(); ++node) {
    const std::string name = experiment.topology.name_of(node);
    check_credits(experiment, node, root);
    try {
      (void)experiment.checked_plan(node, *experiment.switches[node]);
    } catch (const SettingError& error) {
      if (allows_small_buffers && error.key() == "buffer") continue;
      home_of(error.key(), name, root).fail(error.key(), fmt::format("in {}, {}", name, error.what()));
    }

    const BufferSettings& buffer = experiment.switches[node]->buffer;
    if (!buffer.headroom || buffer.lossless_mask() == 0 || buffer.uses_credits()) continue;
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
