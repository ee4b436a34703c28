#include "testbed/fabric/path_model.hpp"

#include <set>

#include "traffic-gen/nic/transport.hpp"

namespace sluice {
namespace {

/// A message as frames on the wire: a first, some alike in the middle, and a last unless there is only one.
struct Train {
  Bytes first = 0;
  Bytes middle = 0;
  std::int64_t middle_count = 0;
  Bytes last = 0;

  [[nodiscard]] Time time_at(Rate rate) const {
    return capped(rate.time_for(first + middle * middle_count + last));
  }
};

Train train_of(const NicSettings& nic, Bytes size) {
  const Framing framing = ends_of(nic.transport).framing;
  const auto on_wire = [&](bool first, bool last, Bytes payload) {
    return wire_bytes(nic.encapsulation().frame_size(data_opcode(framing, first, last, true), payload));
  };
  if (size <= nic.mtu) return {.first = on_wire(true, true, size)};
  const std::int64_t full_packets = (size - 1) / nic.mtu;
  return {.first = on_wire(true, false, nic.mtu),
          .middle = on_wire(false, false, nic.mtu),
          .middle_count = full_packets - 1,
          .last = on_wire(false, true, size - full_packets * nic.mtu)};
}

/// Moves `count` equal frames through a chain of store-and-forward links. `done` says when each link has sent
/// all that came before, leaving out the cables' delay. The last frame leaves link j after the slowest way
/// through links i..j: one frame over each, and the rest over the slowest of them.
void pass_frames(std::vector<Time>& done, const std::vector<Rate>& rates, Bytes frame, std::int64_t count) {
  if (count == 0 || frame == 0) return;
  for (std::size_t last = done.size(); last-- > 0;) {
    Time one_each{};
    Time latest{};
    Rate slowest = rates[last];
    for (std::size_t first = last + 1; first-- > 0;) {
      one_each += rates[first].time_for(frame);
      slowest = std::min(slowest, rates[first]);
      latest = std::max(latest, done[first] + one_each + capped(slowest.time_for(frame * (count - 1))));
    }
    done[last] = latest;
  }
}

}  // namespace

bool PathModel::connects(HostId from, HostId to) const {
  const std::uint32_t from_edge = experiment_.edges.of(from).edge;
  const std::uint32_t to_edge = experiment_.edges.of(to).edge;
  return from_edge == to_edge ||
         !experiment_.routes[experiment_.edges.switches[from_edge]]->ports_towards(to_edge).empty();
}

PathModel::Advance PathModel::advance(Front& front, std::uint32_t to_edge) {
  constexpr std::size_t kWide = 64;
  if (const auto known = front.by_edge.find(to_edge); known != front.by_edge.end()) return known->second;
  std::vector<std::uint32_t> groups(front.switches.size());
  std::ranges::transform(front.switches, groups.begin(),
                         [&](NodeId node) { return experiment_.routes[node]->group_of_edge[to_edge]; });
  const auto [entry, is_new] =
      front.by_groups.try_emplace(std::move(groups), Advance{{kSlowestLink, 0, kNever}, nullptr});
  if (is_new) {
    Stage& stage = entry->second.stage;
    std::set<NodeId> next;
    for (const NodeId node : front.switches) {
      for (const PortId port : experiment_.routes[node]->ports_towards(to_edge)) {
        const Rate rate = experiment_.top_rate({node, port});
        stage = {std::max(stage.fastest, rate),
                 std::min(stage.total_bps + rate.in_bps(), kFastestLink.in_bps()),
                 std::min(stage.delay, experiment_.delay_from({node, port}))};
        next.insert(experiment_.topology.peer_of({node, port}).node);
      }
    }
    entry->second.next = front_of({next.begin(), next.end()});
  }
  if (front.switches.size() > kWide) front.by_edge.emplace(to_edge, entry->second);
  return entry->second;
}

const std::vector<PathModel::Stage>& PathModel::stages_between(std::uint32_t from_edge,
                                                               std::uint32_t to_edge) {
  const auto [entry, is_new] = stages_.try_emplace(std::uint64_t{from_edge} << 32U | to_edge);
  if (!is_new) return entry->second;
  for (Front* front = front_of({experiment_.edges.switches[from_edge]});
       front->switches.front() != experiment_.edges.switches[to_edge];) {
    const Advance step = advance(*front, to_edge);
    entry->second.push_back(step.stage);
    front = step.next;
  }
  return entry->second;
}

std::vector<PathModel::Leg> PathModel::hops_between(HostId from, HostId to) {
  const Topology& topology = experiment_.topology;
  const Leg first{experiment_.top_rate({from, 0}), experiment_.delay_from({from, 0})};
  const Leg last{experiment_.top_rate({to, 0}), topology.link_at({to, 0}).delay};
  std::vector<Leg> hops{first};
  for (const Stage& stage : stages_between(experiment_.edges.of(from).edge, experiment_.edges.of(to).edge)) {
    // Several slow links count as one fast one, since spraying can use them so.
    const Rate pooled = std::min({Rate::bps(stage.total_bps), first.rate, last.rate});
    hops.push_back({std::max(stage.fastest, pooled), stage.delay});
  }
  hops.push_back(last);
  return hops;
}

TransferCost PathModel::cost(const Job& job, Rank from, Rank to, Bytes size) {
  if (is_inside(job.hosts[from], job.hosts[to])) {
    const Servers& servers = experiment_.servers;
    const Time busy = capped(servers.rate.time_for(size));
    return {busy + servers.delay, servers.delay, 2 * servers.delay, busy, busy, busy, true};
  }
  const std::tuple question{&job.nics[from]->settings, plug_of(job.hosts[from]), plug_of(job.hosts[to]),
                            size};
  if (question != last_question_) {
    last_answer_ = cost_in_fabric(job.nics[from]->settings, job.hosts[from], job.hosts[to], size);
    last_question_ = question;
  }
  return last_answer_;
}

TransferCost PathModel::cost_in_fabric(const NicSettings& nic, HostId from, HostId to, Bytes size) {
  const Bytes ack = wire_bytes(nic.encapsulation().frame_size(Opcode::kAcknowledge, 0));
  // A message can use as many planes as it has packets.
  const Bytes planes =
      std::clamp<Bytes>((size + nic.mtu - 1) / nic.mtu, 1, experiment_.topology.plane_count());
  std::vector<Rate> rates;
  Time one_way{};
  Time ack_serialisation{};
  for (const Leg& hop : hops_between(from, to)) {
    rates.push_back(Rate::bps(hop.rate.in_bps() * planes));
    one_way += hop.delay;
    ack_serialisation += hop.rate.time_for(ack);
  }
  const Train train = train_of(nic, size);
  std::vector<Time> done(rates.size());
  pass_frames(done, rates, train.first, 1);
  pass_frames(done, rates, train.middle, train.middle_count);
  pass_frames(done, rates, train.last, 1);
  return {.delivery = done.back() + one_way,
          .acknowledgement = ack_serialisation + one_way,
          .propagation = 2 * one_way,
          .at_sender = train.time_at(rates.front()),
          .at_receiver = train.time_at(rates.back()),
          .at_narrowest = train.time_at(std::ranges::min(rates))};
}

Time PathModel::ideal_time(const Job& job) {
  return job.workload->ideal_time([&](Rank from, Rank to, Bytes size) { return cost(job, from, to, size); });
}

}  // namespace sluice
