#include "engine/packet/division.hpp"

#include <numeric>

namespace sluice {
namespace {

constexpr std::uint32_t kNoPart = ~std::uint32_t{0};

void divide_hosts(const Experiment& experiment, std::size_t parts, std::vector<std::uint32_t>& part_of) {
  const HostId hosts = experiment.topology.host_count();
  std::vector<double> work(hosts, 1);
  for (const Job& job : experiment.jobs) {
    for (const HostId host : job.hosts)
      work[host] += static_cast<double>(job.workload->total_bytes()) / static_cast<double>(job.hosts.size());
  }
  const double each = std::accumulate(work.begin(), work.end(), 0.0) / static_cast<double>(parts);
  double before = 0;
  for (HostId host = 0; host < hosts; ++host) {
    const auto own = std::min(static_cast<std::size_t>((before + work[host] / 2) / each), parts - 1);
    part_of[host] = host % experiment.servers.gpus == 0 ? static_cast<std::uint32_t>(own) : part_of[host - 1];
    before += work[host];
  }
}

/// Tier by tier, a switch joins most of the nodes below it. Where several parts have nearly as many, it
/// joins the one with the fewest switches of its tier.
void divide_switches(const Topology& topology, std::size_t parts, std::vector<std::uint32_t>& part_of) {
  const std::vector<std::uint32_t> tiers = topology.tiers();
  std::vector<NodeId> switches = topology.switch_nodes();
  std::ranges::stable_sort(switches, {}, [&](NodeId node) { return tiers[node]; });
  std::map<std::pair<std::uint32_t, std::uint32_t>, int> members;  // by tier and part
  std::vector<int> votes;
  for (const NodeId node : switches) {
    votes.assign(parts, 0);
    for (PortId port = 0; port < topology.port_count(node); ++port) {
      const NodeId peer = topology.peer_of({node, port}).node;
      if (tiers[peer] < tiers[node]) ++votes[part_of[peer]];
    }
    const int most = std::ranges::max(votes);
    std::uint32_t& best = part_of[node];
    for (std::uint32_t part = 0; part < parts; ++part) {
      if (2 * votes[part] >= most &&
          (best == kNoPart || members[{tiers[node], part}] < members[{tiers[node], best}]))
        best = part;
    }
    ++members[{tiers[node], best}];
  }
}

}  // namespace

Division::Division(const Experiment& experiment, std::size_t processes, std::size_t cores_each)
    : cores(cores_each), part_of(experiment.topology.node_count(), processes * cores > 1 ? kNoPart : 0) {
  if (processes * cores == 1) return;
  divide_hosts(experiment, processes * cores, part_of);
  divide_switches(experiment.topology, processes * cores, part_of);
  for (const Link& link : experiment.topology.links()) {
    if (part_of[link.ends[0].node] != part_of[link.ends[1].node])
      lookahead =
          std::min({lookahead, experiment.delay_from(link.ends[0]), experiment.delay_from(link.ends[1])});
  }
}

std::vector<NodeId> Division::nodes_of(std::size_t part) const {
  std::vector<NodeId> nodes;
  for (NodeId node = 0; node < part_of.size(); ++node) {
    if (part_of[node] == part) nodes.push_back(node);
  }
  return nodes;
}

}  // namespace sluice
