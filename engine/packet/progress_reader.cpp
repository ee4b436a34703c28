#include "engine/packet/progress_reader.hpp"

#include "traffic-gen/streams/host_streams.hpp"

namespace sluice {
namespace {

/// Beyond two round trips, which let any frame that would end the pause arrive. The rest is for the live
/// clock, whose lcores are read at slightly different times.
constexpr Time kSettling = 500us;

/// A link that goes down drains its queues, and one that loses frames loses its pauses too.
bool will_fail(const Experiment& experiment, LinkEnd end, Time since) {
  return std::ranges::any_of(experiment.events, [&](const LinkEvent& event) {
    return event.at + 2 * kSettling >= since && (event.change.up == false || event.change.loss > 0) &&
           event.link == experiment.topology.links_of(end.node)[end.port];
  });
}

/// By port, the priorities whose queue might be part of a deadlock; or nothing if there is none.
std::vector<PriorityMask> stuck_queues(const Fabric& fabric, NodeId node, Time now) {
  const Experiment& experiment = fabric.experiment();
  const std::span<const EgressPort> ports = fabric.ports_of(node);
  std::vector<PriorityMask> stuck;
  for (std::size_t index = 0; index < ports.size(); ++index) {
    const LinkEnd end{node, static_cast<PortId>(index)};
    if (ports[index].backlogged() == 0 || ports[index].paused_since(now - kSettling, now) == 0) continue;
    if (experiment.topology.is_host(experiment.topology.peer_of(end).node)) continue;
    stuck.resize(ports.size());
    stuck[index] = ports[index].backlogged() &
                   ports[index].paused_since(now - kSettling - 2 * experiment.round_trip(end), now);
  }
  return stuck;
}

/// Appends those of one switch.
void find_blockages(const Fabric& fabric, NodeId node, Time now, std::vector<Blockage>& blockages) {
  if (fabric.experiment().switches[node]->watchdog.acts()) return;
  const std::vector<PriorityMask> stuck = stuck_queues(fabric, node, now);
  const std::span<const EgressPort> ports = fabric.ports_of(node);
  PriorityMask any = 0;
  for (const PriorityMask mask : stuck) any |= mask;
  for_each_priority(any, [&](Priority priority) {
    std::vector<std::vector<LinkEnd>> queues_of_ingress(ports.size());
    for (std::size_t index = 0; index < ports.size(); ++index) {
      const LinkEnd egress{node, static_cast<PortId>(index)};
      ports[index].queue(priority).for_each_ingress([&](PortId ingress) {
        if (ingress == kNoPort) return;
        std::vector<LinkEnd>& queues = queues_of_ingress[ingress];
        if (queues.empty() || queues.back() != egress) queues.push_back(egress);
      });
    }
    const auto is_stuck = [&](LinkEnd egress) { return contains(stuck[egress.port], priority); };
    for (std::size_t index = 0; index < ports.size(); ++index) {
      std::vector<LinkEnd>& queues = queues_of_ingress[index];
      if (!ports[index].holds_peer_back(priority) || queues.empty() || !std::ranges::all_of(queues, is_stuck))
        continue;
      const LinkEnd sender = fabric.experiment().topology.peer_of({node, static_cast<PortId>(index)});
      blockages.push_back({sender, priority, std::move(queues), will_fail(fabric.experiment(), sender, now)});
    }
  });
}

}  // namespace

ProgressReader::ProgressReader(const Fabric& fabric, std::span<const NodeId> nodes)
    : fabric_(fabric), nodes_(nodes), ranks_left_(fabric.experiment().jobs.size()), ends_seen_(nodes.size()) {
  snapshot_.jobs.resize(ranks_left_.size());
  for (const NodeId node : nodes) {
    if (!fabric.experiment().topology.is_host(node)) continue;
    for (const RankId rank : fabric.ranks_on(node)) {
      snapshot_.jobs[rank.job].finished = false;
      ++ranks_left_[rank.job];
    }
  }
}

const ProgressSnapshot& ProgressReader::read(Time now) {
  snapshot_.has_timer = false;
  snapshot_.delivered = snapshot_.progress = 0;
  snapshot_.blockages.clear();
  for (std::size_t place = 0; place < nodes_.size(); ++place) {
    const NodeId node = nodes_[place];
    if (!fabric_.experiment().topology.is_host(node)) {
      if (!fabric_.part().on_real_ports) find_blockages(fabric_, node, now, snapshot_.blockages);
      continue;
    }
    // Retransmissions and pause refreshes are not progress.
    const Host& host = fabric_.host(node);
    snapshot_.delivered += host.bytes_delivered();
    snapshot_.progress +=
        host.bytes_delivered() + host.counters().bytes_acknowledged + host.tally().steps_finished;
    if (const HostStreams* const streams = host.streams()) {
      snapshot_.delivered += streams->bytes_sent();
      snapshot_.progress += streams->bytes_sent() + streams->frames_received();
    }
    snapshot_.has_timer |= host.tally().timers > 0;
    add_ends(node, place);
  }
  return snapshot_;
}

void ProgressReader::add_ends(HostId host, std::size_t place) {
  const std::vector<RankTally::End>& ends = fabric_.host(host).tally().ends;
  for (std::size_t& seen = ends_seen_[place]; seen < ends.size(); ++seen) {
    const auto [job, rank] = fabric_.ranks_on(host)[ends[seen].place];
    if (!ends[seen].has_failed) {
      snapshot_.jobs[job].finished = --ranks_left_[job] == 0;
      continue;
    }
    snapshot_.jobs[job].failed = true;
    // The first by place and not by time, so that the reason does not depend on how the nodes are sharded.
    const std::pair<std::size_t, std::size_t> failed{place, ends[seen].place};
    if (failed > first_failed_) continue;
    first_failed_ = failed;
    snapshot_.failure = describe_failure(fabric_.experiment().topology, fabric_.experiment().jobs[job], rank,
                                         fabric_.host(host).runner_at(ends[seen].place));
  }
}

}  // namespace sluice
