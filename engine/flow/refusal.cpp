#include "engine/flow/refusal.hpp"

#include <fmt/format.h>

#include "core/quantity.hpp"
#include "model/traffic_class.hpp"

namespace sluice::flow {
namespace {

using Reason = std::optional<std::string>;

Reason obstacle_in_links(const Experiment& experiment) {
  const Topology& topology = experiment.topology;
  if (!experiment.faults.empty()) return "a [[fault]] acts on single packets";
  for (const Link& link : topology.links()) {
    if (link.loss > 0) return fmt::format("the link {} loses frames", topology.name_of(link.ends[0]));
  }
  for (const LinkEvent& event : experiment.events) {
    const auto& ends = topology.links()[event.link].ends;
    const auto about = [&](const char* what) {
      return fmt::format("at {}, the link {} {}", format_time(event.at), topology.name_of(ends[0]), what);
    };
    if (event.change.loss > 0) return about("begins to lose frames");
    if (event.change.storm) return about("has a pause storm");
    if (event.change.up == false && topology.plane_count() > 1 &&
        topology.is_host(std::min(ends[0].node, ends[1].node)))
      return about("fails, and its peers find another plane only by losing packets");
  }
  return std::nullopt;
}

Reason obstacle_in_switches(const Experiment& experiment) {
  std::set<Priority> lanes;
  for (const Job& job : experiment.jobs) lanes.insert(job.lane());
  for (const NodeId node : experiment.topology.all_nodes()) {
    const SchedulerSettings& scheduler = experiment.scheduler_at(node);
    if (lanes.size() > 1 && !(scheduler.high_table.empty() && scheduler.low_table.empty()))
      return "it does not follow arbitration tables";
    if (experiment.topology.is_host(node) || !experiment.routes[node]->has_choice()) continue;
    const Chosen<BalancerKind> balance = experiment.switches[node]->balance;
    // Only the pipeline's own sprayers are known to spread a flow evenly. DRILL keeps to a port that is free.
    const bool is_built_in = balance->make != nullptr;
    if (balance->sprays ? !is_built_in : is_built_in || balance->moves_flowlets || balance->avoids_queues)
      return fmt::format(R"(under switch.balance = "{}", the timing of packets decides which flows collide)",
                         balance.name());
  }
  return std::nullopt;
}

/// In a flow's first few thousand packets.
std::size_t entropies_of(const NicProfile& nic, const Job& job) {
  const std::uint32_t width = job.paths->worst.width;
  const std::unique_ptr<PathChooser> chooser =
      nic.paths->start_flow({job.longest_rtt, 1s, RandomStream(0), width});
  std::set<Entropy> seen;
  for (std::uint32_t packet = 0; packet < 64 * width; ++packet) seen.insert(chooser->choose({}));
  return seen.size();
}

Reason obstacle_in_nic(const Experiment& experiment, const Job& job, const NicProfile& nic) {
  const NicSettings& settings = nic.settings;
  const std::uint32_t width = job.paths->worst.width;
  const bool nic_sprays = nic.paths->needs().sprays;
  const bool switches_spray = width > 1 && spraying_switch(experiment).has_value();
  if (settings.transport->takes_reordering_for_loss() &&
      (switches_spray || (nic_sprays && (width > 1 || experiment.topology.plane_count() > 1))))
    return fmt::format(R"(spraying reorders packets, which nic.transport = "{}" takes for lost)",
                       settings.transport.name());
  if (!nic_sprays || width == 1 || switches_spray) return std::nullopt;
  if (nic.controller_picks_paths)
    return fmt::format(R"(the controller "{}" picks its own paths)", settings.cc_name());
  const std::size_t enough = std::size_t{settings.routing == Routing::kHash ? 8U : 1U} * width;
  if (const std::size_t entropies = entropies_of(nic, job); entropies < std::min<std::size_t>(enough, 256))
    return fmt::format(R"(nic.paths = "{}" uses {} entropy values, too few to load {} paths evenly)",
                       settings.paths_name(), entropies, width);
  return std::nullopt;
}

/// A READ takes two round trips to be offered, asked for and answered.
bool waits_for_reads(const Experiment& experiment, const Job& job) {
  if (job.settings.operation != RdmaOperation::kRead) return false;
  bool waits = false;
  job.workload->for_each_load([&](Rank from, Rank to, Bytes size, double count) {
    const int most = job.nics[to]->settings.max_reads;
    waits |=
        count > most && experiment.top_rate({job.hosts[from], 0}).time_for(size * most) < 2 * job.longest_rtt;
  });
  return waits;
}

Reason obstacle_in_job(const Experiment& experiment, const Job& job) {
  if (job.settings.verify) return "verify needs real data, which only packets carry";
  if (job.has_streams()) return "a stream is about single frames";
  if (!job.reductions.empty()) return "it does not add up all-reduces in the switches";
  if (const Reason reason = experiment.partitions.obstacle_to(job, experiment.servers))
    return *reason + ", so the switches would drop its packets";
  if (waits_for_reads(experiment, job)) return "nic.max_reads would hold back its short messages";
  std::set<std::pair<const NicProfile*, const SwitchSettings*>> seen;
  for (Rank rank = 0; rank < job.hosts.size(); ++rank) {
    const NicProfile& nic = *job.nics[rank];
    const SwitchSettings& leaf = experiment.leaf_settings(job.hosts[rank]);
    if (!job.is_lossless && experiment.nics[job.hosts[rank]]->settings.receive_rate)
      return fmt::format("{} would drop what comes faster than its nic.receive_rate",
                         experiment.topology.name_of(job.hosts[rank]));
    if (!seen.emplace(&nic, &leaf).second) continue;
    if (data_class(nic.settings, job.settings.priority).queue_at(leaf) != job.lane())
      return "its NICs and switches put it in different priorities";
    if (Reason reason = obstacle_in_nic(experiment, job, nic)) return reason;
  }
  return std::nullopt;
}

}  // namespace

Reason obstacle_in(const Experiment& experiment) {
  if (Reason reason = obstacle_in_links(experiment)) return reason;
  if (Reason reason = obstacle_in_switches(experiment)) return reason;
  for (const Job& job : experiment.jobs) {
    if (const Reason reason = obstacle_in_job(experiment, job))
      return fmt::format("in job {}, {}", Value{job.name}.literal(), *reason);
  }
  return std::nullopt;
}

}  // namespace sluice::flow
