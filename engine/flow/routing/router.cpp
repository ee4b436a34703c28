#include "engine/flow/routing/router.hpp"

#include <numeric>

#include "model/failover.hpp"
#include "switch/policy/flow_hash.hpp"
#include "switch/policy/policies.hpp"

namespace sluice::flow {

Router::Router(const Experiment& experiment, const Bundles& bundles, Links links)
    : experiment_(experiment),
      topology_(experiment.topology),
      bundles_(bundles),
      rates_(experiment.top_rates),
      is_down_(rates_.size()),
      is_uniform_(experiment.events.empty() && !experiment.lists_links) {
  changes_ = planned_routes(experiment);
  if (links == Links::kAtBest) {
    changes_.resize(1);
    return;
  }
  changes_ = with_failover(experiment, changes_);
  events_ = experiment.events;
  for (const LinkEvent& event : events_) rates_[event.link] = topology_.links()[event.link].rate;
}

Time Router::next_change() const {
  return earlier(events_.empty() ? kNever : events_.front().at,
                 current_ + 1 < changes_.size() ? changes_[current_ + 1].at : kNever);
}

void Router::advance(Time now) {
  if (next_change() > now) return;
  for (; !events_.empty() && events_.front().at <= now; events_ = events_.subspan(1)) {
    const LinkEvent& event = events_.front();
    rates_[event.link] = event.change.rate.value_or(rates_[event.link]);
    is_down_[event.link] = !event.change.up.value_or(!is_down_[event.link]);
  }
  while (current_ + 1 < changes_.size() && changes_[current_ + 1].at <= now) ++current_;
  ++epoch_;
  for (auto& known : sprayed_) known.clear();
  capacities_.clear();
}

std::vector<LinkEvent> Router::standing_events() const {
  std::vector<LinkEvent> events;
  for (LinkId link = 0; link < rates_.size() && !experiment_.events.empty(); ++link) {
    if (is_down_[link]) events.push_back({{}, link, {.up = false}});
    if (rates_[link] != topology_.links()[link].rate) events.push_back({{}, link, {.rate = rates_[link]}});
  }
  return events;
}

std::uint64_t Router::hash_salt(NodeId node) {
  const auto [entry, is_new] = salts_.try_emplace(node);
  if (is_new)
    entry.value() =
        SwitchPolicies::choose(*experiment_.switches[node], 0, 0, experiment_.draws_of(node)).hash_salt;
  return entry->second;
}

Path Router::path(const Job& job, QueuePair pair, Frames frames) {
  const bool goes_back = frames != Frames::kData;
  const Rank start = goes_back ? pair.to : pair.from;
  const Rank end = goes_back ? pair.from : pair.to;
  const NicProfile& nic = *job.nics[pair.from];
  const PathNeeds needs = nic.paths->needs();
  Steering steering{
      .nic = nic,
      .sprays = needs.sprays || frames == Frames::kAnyAnswer,
      // Without a controller, queues fill all the way back to the choice.
      .sees_far = needs.sprays ? needs.feedback : job.is_lossless && !nic.algorithm->needs().slows_down,
      .route =
          job.route(start, job.qp_number(end, pair.channel, goes_back ? Role::kResponder : Role::kRequester)),
      .lane = job.lane(),
      .to = job.hosts[end]};
  if (frames == Frames::kCnps) steering.route.source_port = 0;
  steering.digits = steering.route.source_port;

  const Plane planes = topology_.plane_count();
  const auto own_plane =
      static_cast<Plane>(planes > 1 ? job.plane_turn(pair.from, pair.to, pair.channel) % planes : 0);
  const HostId from = job.hosts[start];
  const auto weight_of = [&](Plane plane) {
    if (!steering.sprays) return plane == own_plane ? 1.0 : 0.0;
    return rates_[topology_.links_of(from)[plane]].as_double();
  };
  double all = 0;
  for (Plane plane = 0; plane < planes; ++plane) all += weight_of(plane);
  Path path;
  path.is_spread = steering.sprays && planes > 1;
  for (Plane plane = 0; plane < planes; ++plane) {
    const double share = weight_of(plane) / all;
    if (share == 0) continue;
    steering.source_edge = experiment_.edges.of(from, plane).edge;
    add_hop(path, {from, plane}, share);
    add_middle(path, steering, experiment_.edges.of(steering.to, plane).edge, share);
    add_hop(path, topology_.peer_of({steering.to, plane}), share);
  }
  return path;
}

void Router::add_hop(Path& path, LinkEnd end, double share) const {
  const auto port = static_cast<PortIndex>(topology_.index_of(end));
  const double byte_time = 1 / speed_of(rate(port));
  // At some rates, packets round the times of a message's first and last frames up by a picosecond each. It
  // must not be quicker for being a fluid.
  const Time rounding{rate(port).time_for(kMiB).count() % kMiB != 0 ? 2 : 0};
  path.delay += share * picoseconds_in(experiment_.delay_from(end) + rounding);
  path.byte_time += share * byte_time;
  path.slowest_byte_time = std::max(path.slowest_byte_time, share * byte_time);
  path.is_broken |= is_down_[port / 2];
  if (bundles_.first_of(port) == port) path.hops.push_back({port, static_cast<float>(share)});
}

void Router::add_middle(Path& path, Steering& steering, std::uint32_t to_edge, double share) {
  if (steering.source_edge == to_edge) return;
  auto& known = sprayed_[(steering.sprays ? 2U : 0U) + (steering.sees_far ? 1U : 0U)];
  const std::uint64_t edges = pair_key(steering.source_edge, to_edge);
  const bool has_source_route = steering.nic.settings.routing != Routing::kHash;
  const auto found = has_source_route && !steering.sprays ? known.end() : known.find(edges);
  Path own;
  if (found == known.end() && walk(own, steering, to_edge) && own.is_spread) known.emplace(edges, own);
  const Path& middle = own.byte_time > 0 || own.is_broken ? own : found->second;

  for (const Path::Hop& hop : middle.hops)
    path.hops.push_back({hop.port, static_cast<float>(share * hop.share)});
  path.delay += share * middle.delay;
  path.byte_time += share * middle.byte_time;
  path.slowest_byte_time = std::max(path.slowest_byte_time, share * middle.slowest_byte_time);
  path.is_spread |= middle.is_spread;
  path.is_broken |= middle.is_broken;
}

/// A source route is one of the intact fabric. A flow that sprays over those soon leaves the dead ones.
const RouteTable& Router::table_at(NodeId node, const Steering& steering) const {
  const bool is_fixed = steering.nic.settings.routing != Routing::kHash && !steering.sees_far;
  return *(*changes_[is_fixed ? 0 : current_].routes)[node];
}

bool Router::walk(Path& path, Steering& steering, std::uint32_t to_edge) {
  const NodeId target = experiment_.edges.switches[to_edge];
  const bool has_source_route = steering.nic.settings.routing != Routing::kHash;
  bool is_for_any_flow = true;
  Front front{{experiment_.edges.switches[steering.source_edge], 1}};
  for (Front next; !front.empty(); front = std::exchange(next, {})) {
    const auto take = [&](LinkEnd end, double share) {
      add_hop(path, end, share);
      if (const NodeId peer = topology_.peer_of(end).node; peer != target) next.emplace_back(peer, share);
    };
    std::ranges::sort(front);
    for (auto each = front.begin(); each != front.end();) {
      const NodeId node = each->first;
      double share = 0;
      for (; each != front.end() && each->first == node; ++each) share += each->second;
      const std::vector<PortId>& ports = table_at(node, steering).ports_towards(to_edge);
      path.is_broken |= ports.empty();
      if (ports.size() == 1) take({node, ports.front()}, share);
      if (ports.size() <= 1) continue;
      if (!steering.sprays && (has_source_route || !experiment_.switches[node]->balance->sprays)) {
        is_for_any_flow = false;
        take({node, pick(node, ports, steering, to_edge)}, share);
        continue;
      }
      path.is_spread = true;
      const std::vector<double> shares = shares_at(node, steering, to_edge);
      for (std::size_t index = 0; index < ports.size(); ++index)
        take({node, ports[index]}, share * shares[index]);
    }
  }
  return is_for_any_flow;
}

PortId Router::pick(NodeId node, std::span<const PortId> ports, Steering& steering, std::uint32_t to_edge) {
  if (steering.nic.settings.routing != Routing::kHash) {
    const auto count = static_cast<std::uint32_t>(ports.size());
    return ports[std::exchange(steering.digits, steering.digits / count) % count];
  }
  if (!steering.headers) steering.headers = steering.route.prefix();
  const std::uint8_t* const frame = steering.headers->data();
  const Layout layout = parse_layout(*steering.headers);
  const SwitchSettings& settings = *experiment_.switches[node];
  if (settings.balance->follows_hash) return hashed_port(ports, frame, layout, hash_salt(node));
  return probes_.try_emplace(node, experiment_, node)
      .first->second.choose({.priority = steering.lane,
                             .source_edge = steering.source_edge,
                             .destination_edge = to_edge,
                             .destination = steering.to,
                             .flow = flow_hash(frame, layout, 0),
                             .hash = flow_hash(frame, layout, hash_salt(node)),
                             .queue_pair = flow_hash(frame, {layout.network, layout.ip},
                                                     mix_bits(steering.route.destination_qp & kLow24Bits)),
                             .is_data = true},
                            table_at(node, steering));
}

/// Even, unless something steers by queues. Then they follow the capacities.
std::vector<double> Router::shares_at(NodeId node, const Steering& steering, std::uint32_t to_edge) {
  const std::vector<PortId>& ports = table_at(node, steering).ports_towards(to_edge);
  const Chosen<BalancerKind> balance = experiment_.switches[node]->balance;
  const bool adapts = balance->sprays ? balance->avoids_queues : steering.sees_far;
  std::vector<double> shares(ports.size(), 1);
  for (std::size_t index = 0; index < ports.size() && adapts && !is_uniform_; ++index) {
    shares[index] = rates_[topology_.links_of(node)[ports[index]]].as_double();
    if (steering.sees_far)
      shares[index] = std::min(
          shares[index], capacity_from(topology_.peer_of({node, ports[index]}).node, steering, to_edge));
  }
  const double all = std::accumulate(shares.begin(), shares.end(), 0.0);
  for (double& share : shares) share /= all;
  return shares;
}

double Router::capacity_from(NodeId node, const Steering& steering, std::uint32_t to_edge) {
  if (node == experiment_.edges.switches[to_edge]) return kFastestLink.as_double();
  if (const auto known = capacities_.find(pair_key(node, to_edge)); known != capacities_.end())
    return known->second;
  double capacity = 1;  // so that a dead end still has a share, and breaks the path
  for (const PortId port : table_at(node, steering).ports_towards(to_edge))
    capacity += std::min(rates_[topology_.links_of(node)[port]].as_double(),
                         capacity_from(topology_.peer_of({node, port}).node, steering, to_edge));
  return capacities_[pair_key(node, to_edge)] = capacity;
}

}  // namespace sluice::flow
