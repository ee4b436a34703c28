#include "testbed/fabric/path_model.hpp"

#include "core/random.hpp"
#include "testbed/fabric/message_time.hpp"

namespace sluice {

PathModel::PathModel(const Experiment& experiment, Time until)
    : experiment_(experiment), links_(experiment, until) {
  for (const auto& settings : experiment.switches)
    all_hash_ = all_hash_ && (!settings || settings->balance == Balance::kEcmp);
  for (const auto& entry : experiment.faults)
    delays_frames_ |= std::ranges::count(entry.second, FaultRule::Action::kDelay, &FaultRule::action) > 0;
}

PathModel& PathModel::before(Time time) {
  const std::vector<Time>& changes = links_.changes();
  const auto next = std::ranges::lower_bound(changes, time);
  if (next == changes.end()) return *this;
  std::unique_ptr<PathModel>& model = earlier_[next - changes.begin()];
  if (!model) model = std::make_unique<PathModel>(experiment_, *next);
  return *model;
}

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
      front.by_groups.try_emplace(std::move(groups), Advance{{{kSlowestLink, 0, 0}, kNever}, nullptr});
  if (is_new) {
    Stage& stage = entry->second.stage;
    std::set<NodeId> next;
    for (const NodeId node : front.switches) {
      for (const PortId port : experiment_.routes[node]->ports_towards(to_edge)) {
        const Rate rate = links_.rate({node, port});
        stage = {
            {std::max(stage.hop.fastest, rate), stage.hop.total_bps + rate.as_double(), stage.hop.links + 1},
            earlier(stage.delay, links_.delay({node, port}))};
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
  const Way ends{{Way::Hop::over(links_.rate({from, 0})), Way::Hop::over(links_.rate({to, 0}))}};
  std::vector<Leg> hops{{ends.hops.front().fastest, links_.delay({from, 0})}};
  for (const Stage& stage : stages_between(experiment_.edges.of(from).edge, experiment_.edges.of(to).edge))
    hops.push_back({pooled_rate(stage.hop, ends), stage.delay});
  hops.push_back({ends.hops.back().fastest, experiment_.topology.link_at({to, 0}).delay});
  return hops;
}

const Way* PathModel::between_edges(std::uint32_t from_edge, std::uint32_t to_edge) {
  const Way*& known = between_edges_[std::uint64_t{from_edge} << 32U | to_edge];
  if (known != nullptr) return known;
  const std::vector<Stage>& stages = stages_between(from_edge, to_edge);
  Way way;
  if (links_.has_detours() && !stages.empty()) {
    const NodeId from = experiment_.edges.switches[from_edge];
    const NodeId to = experiment_.edges.switches[to_edge];
    const std::optional<Way> even = links_.even_way(from, to, stages.size());
    way = even ? *even : links_.any_way(from, to);
  } else {
    for (const Stage& stage : stages) {
      way.hops.push_back(stage.hop);
      way.delay += stage.delay;
    }
  }
  return known = &*ways_.insert(std::move(way)).first;
}

const Way* PathModel::way_between(HostId from, HostId to) {
  const Way* const middle = between_edges(experiment_.edges.of(from).edge, experiment_.edges.of(to).edge);
  const Rate first = links_.rate({from, 0});
  const Rate last = links_.rate({to, 0});
  const Time delay = links_.delay({from, 0}) + experiment_.topology.link_at({to, 0}).delay;
  const Way*& known = with_host_links_[{middle, first, last, delay}];
  if (known != nullptr) return known;
  Way way = *middle;
  way.hops.insert(way.hops.begin(), Way::Hop::over(first));
  way.hops.push_back(Way::Hop::over(last));
  way.delay += delay;
  return known = &*ways_.insert(std::move(way)).first;
}

TransferCost PathModel::cost(const Job& job, Rank from, Rank to, Bytes size) {
  const HostId sender = job.hosts[from];
  const HostId receiver = job.hosts[to];
  if (is_inside(sender, receiver)) {
    const Servers& servers = experiment_.servers;
    const Time busy = capped(servers.rate.time_for(size));
    return {busy + servers.delay, servers.delay, 2 * servers.delay, busy, busy, busy, servers.delay, true};
  }
  if (const std::pair ends(plug_of(sender), plug_of(receiver)); ends != last_ends_) {
    last_ends_ = ends;
    // Unless routes are pinned, the way back is the same one, and an ACK's time has no direction.
    const Way* const there = way_between(sender, receiver);
    last_ways_ = {there, experiment_.edges.pins.empty() ? there : way_between(receiver, sender)};
  }
  const auto [there, back] = last_ways_;
  const NicProfile& nic = *job.nics[from];

  constexpr std::size_t kRemembered = 1024;
  answers_.resize(kRemembered);
  Answer& answer = answers_[mix_bits(static_cast<std::uint64_t>(size) << 24U ^
                                     static_cast<std::uint64_t>(there->delay.count())) %
                            kRemembered];
  const std::tuple question(&nic, job.stripes, there, back, size);
  if (answer.question == question) return answer.cost;
  const Sending sending{
      .nic = nic.settings,
      .stripes = job.stripes,
      .planes = experiment_.topology.plane_count(),
      .sprays = nic.paths->needs().sprays,
      .keeps_to_path = !links_.has_detours() && (all_hash_ || nic.settings.routing == Routing::kSrv6),
      .may_be_delayed = delays_frames_};
  answer = {question, message_cost(sending, *there, *back, size)};
  return answer.cost;
}

Time PathModel::ideal_time(const Job& job) {
  const auto with = [&job](PathModel& model) {
    return job.workload->ideal_time(
        [&](Rank from, Rank to, Bytes size) { return model.cost(job, from, to, size); });
  };
  PathModel& at_start = before(job.settings.start);
  const Time undisturbed = with(at_start);
  // An event after that time cannot make the job end before it.
  PathModel& by_its_end = before(job.settings.start + undisturbed);
  return &by_its_end == &at_start ? undisturbed : with(by_its_end);
}

Time PathModel::base_rtt(const Job& job) {
  Time base_rtt{};
  job.for_each_pair([&](Rank from, Rank to) {
    if (is_inside(job.hosts[from], job.hosts[to])) return;
    const TransferCost one_packet = cost(job, from, to, job.nics[from]->settings.mtu);
    base_rtt = std::max(base_rtt, one_packet.delivery + one_packet.acknowledgement);
  });
  // A job that keeps off the fabric still gives the switches a scale.
  return base_rtt > Time{} ? base_rtt : FabricScale{}.base_rtt;
}

Rate PathModel::slowest_rate(Priority lane) const {
  Rate link = kFastestLink;
  for (const Link& each : experiment_.topology.links()) link = std::min(link, each.rate);
  for (const LinkEvent& event : experiment_.events) link = std::min(link, event.change.rate.value_or(link));
  Rate slowest = link;
  for (const auto& settings : experiment_.switches) {
    if (settings) slowest = std::min(slowest, settings->scheduler.ceiling(lane, link));
  }
  for (const auto& nic : experiment_.nics) {
    if (nic) slowest = std::min(slowest, nic->settings.receive_rate.value_or(slowest));
  }
  return slowest;
}

JobTimers PathModel::timers(const Job& job, Time base_rtt) {
  const Rate slowest = slowest_rate(job.lane());
  Bytes largest_buffer = 0;
  Bytes longest_queue = 0;
  for (const auto& settings : experiment_.switches) {
    if (!settings) continue;
    largest_buffer = std::max(largest_buffer, settings->buffer.size);
    const bool is_lossless = contains(settings->buffer.lossless_mask(), job.lane());
    longest_queue = std::max(longest_queue, is_lossless ? kTiB : settings->queue_limit_for(slowest));
  }

  // A packet that merely queues must not time out. InfiniBand's timeouts are 4.096 us times a power of two.
  const Time longest_wait = base_rtt + std::min(slowest.time_for(largest_buffer), kind::kLongestTime);
  Time timeout = 4096ns;
  while (timeout < 4 * longest_wait) timeout *= 2;
  if (std::ranges::all_of(job.nics, [](const auto& nic) { return nic->settings.is_mrc(); })) {
    // As in uet-htsim, a packet may wait in six full queues. MRC's timeouts are 1.024 us times a power of
    // two.
    if (longest_queue < largest_buffer) {
      for (timeout = 1024ns;
           timeout < base_rtt + std::min(slowest.time_for(6 * longest_queue), kind::kLongestTime);)
        timeout *= 2;
    }
    return {base_rtt, timeout, std::nullopt};
  }
  // Paths differ in delay by about a queue. At 100G, a controller that hears of congestion keeps that below
  // the default kmax.
  const bool limits_queues = std::ranges::all_of(job.nics, [](const auto& nic) {
    return nic->algorithm->cnp_interval() || nic->algorithm->needs().feedback;
  });
  return {base_rtt, timeout,
          limits_queues ? earlier(base_rtt + slowest.time_for(1600 * kKB), longest_wait) : longest_wait};
}

}  // namespace sluice
