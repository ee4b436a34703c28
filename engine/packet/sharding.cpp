#include "engine/packet/sharding.hpp"

#include <numeric>

namespace sluice {
namespace {

constexpr std::uint32_t kNoShard = ~std::uint32_t{0};

void divide_hosts(const Experiment& experiment, std::size_t shards, std::vector<std::uint32_t>& shard_of) {
  const HostId hosts = experiment.topology.host_count();
  std::vector<double> work(hosts, 1);
  for (const Job& job : experiment.jobs) {
    for (const HostId host : job.hosts)
      work[host] += static_cast<double>(job.workload->total_bytes()) / static_cast<double>(job.hosts.size());
  }
  const double each = std::accumulate(work.begin(), work.end(), 0.0) / static_cast<double>(shards);
  double before = 0;
  for (HostId host = 0; host < hosts; ++host) {
    const auto own = std::min(static_cast<std::size_t>((before + work[host] / 2) / each), shards - 1);
    shard_of[host] =
        host % experiment.servers.gpus == 0 ? static_cast<std::uint32_t>(own) : shard_of[host - 1];
    before += work[host];
  }
}

/// Tier by tier, a switch joins most of the nodes below it. Where several shards have nearly as many, it
/// joins the one with the fewest switches of its tier.
void divide_switches(const Topology& topology, std::size_t shards, std::vector<std::uint32_t>& shard_of) {
  const std::vector<std::uint32_t> tiers = topology.tiers();
  std::vector<NodeId> switches = topology.switch_nodes();
  std::ranges::stable_sort(switches, {}, [&](NodeId node) { return tiers[node]; });
  std::map<std::pair<std::uint32_t, std::uint32_t>, int> members;  // by tier and shard
  std::vector<int> votes;
  for (const NodeId node : switches) {
    votes.assign(shards, 0);
    for (PortId port = 0; port < topology.port_count(node); ++port) {
      const NodeId peer = topology.peer_of({node, port}).node;
      if (tiers[peer] < tiers[node]) ++votes[shard_of[peer]];
    }
    const int most = std::ranges::max(votes);
    std::uint32_t& best = shard_of[node];
    for (std::uint32_t shard = 0; shard < shards; ++shard) {
      if (2 * votes[shard] >= most &&
          (best == kNoShard || members[{tiers[node], shard}] < members[{tiers[node], best}]))
        best = shard;
    }
    ++members[{tiers[node], best}];
  }
}

}  // namespace

Sharding::Sharding(const Experiment& experiment, ShardCounts counts)
    : ShardCounts(counts), shard_of(experiment.topology.node_count(), processes * cores > 1 ? kNoShard : 0) {
  if (processes * cores == 1) return;
  divide_hosts(experiment, processes * cores, shard_of);
  divide_switches(experiment.topology, processes * cores, shard_of);
  for (const Link& link : experiment.topology.links()) {
    if (shard_of[link.ends[0].node] != shard_of[link.ends[1].node])
      lookahead =
          std::min({lookahead, experiment.delay_from(link.ends[0]), experiment.delay_from(link.ends[1])});
  }
}

std::vector<NodeId> Sharding::nodes_of(std::size_t shard) const {
  std::vector<NodeId> nodes;
  for (NodeId node = 0; node < shard_of.size(); ++node) {
    if (shard_of[node] == shard) nodes.push_back(node);
  }
  return nodes;
}

}  // namespace sluice
