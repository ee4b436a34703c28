// A sprayed flow crosses hundreds of links. Two ports that have the same share of every such flow always have
// the same load, so one can stand for both.
#include <bit>

#include "engine/flow/routing/router.hpp"

namespace sluice::flow {
namespace {

bool sprays_all(const Experiment& experiment) {
  const bool switches_spray = std::ranges::all_of(experiment.topology.switch_nodes(), [&](NodeId node) {
    return experiment.switches[node]->balance->sprays || !experiment.routes[node]->has_choice();
  });
  return std::ranges::all_of(experiment.jobs, [&](const Job& job) {
    return std::ranges::all_of(job.nics, [&](const auto& nic) {
      return nic->paths->needs().sprays || (switches_spray && nic->settings.routing == Routing::kHash);
    });
  });
}

}  // namespace

Bundles find_bundles(const Experiment& experiment) {
  const Topology& topology = experiment.topology;
  Bundles bundles;
  if (!experiment.events.empty() || experiment.lists_links || !sprays_all(experiment)) return bundles;

  // Planes are alike, so the first will do.
  const std::size_t in_plane = 2 * topology.links().size() / topology.plane_count();
  std::vector<std::uint64_t> signatures(in_plane);
  std::set<std::uint64_t> seen;
  Router router(experiment, bundles);
  const auto sign = [&](const Job& job, QueuePair pair, Router::Frames frames, std::uint64_t edges) {
    if (!seen.insert(edges).second) return;
    for (const Path::Hop& hop : router.path(job, pair, frames).hops) {
      if (const LinkEnd end = topology.end_with(hop.port);
          hop.port / in_plane == (job.nics[pair.from]->paths->needs().sprays
                                      ? 0
                                      : job.plane_turn(pair.from, pair.to, 0) % topology.plane_count()) &&
          !topology.is_host(end.node) && !topology.is_host(topology.peer_of(end).node))
        signatures[hop.port % in_plane] +=
            mix_bits(mix_bits(edges) + std::bit_cast<std::uint32_t>(hop.share));
    }
  };
  for (const Job& job : experiment.jobs) {
    job.for_each_pair([&](Rank from, Rank to) {
      if (experiment.servers.joins(job.hosts[from], job.hosts[to])) return;
      const std::uint32_t one = experiment.edges.of(job.hosts[from]).edge;
      const std::uint32_t other = experiment.edges.of(job.hosts[to]).edge;
      sign(job, {from, to, 0}, Router::Frames::kData, pair_key(one, other));
      sign(job, {from, to, 0}, Router::Frames::kAcks, pair_key(other, one));
    });
  }

  std::vector<PortIndex> first(in_plane * topology.plane_count());
  bundles.width.resize(first.size());
  std::map<std::tuple<std::size_t, std::uint64_t, const SwitchSettings*>, PortIndex> first_with;
  for (PortIndex port = 0; port < first.size(); ++port) {
    const std::uint64_t signature = signatures[port % in_plane];
    const SwitchSettings* const settings = experiment.switches[topology.end_with(port).node].get();
    first[port] = signature == 0
                      ? port
                      : first_with.try_emplace({port / in_plane, signature, settings}, port).first->second;
    ++bundles.width[first[port]];
  }
  bundles.first = std::move(first);
  return bundles;
}

}  // namespace sluice::flow
