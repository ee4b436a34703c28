#include "model/ideal/best_links.hpp"

#include <queue>

namespace sluice {

BestLinks::BestLinks(const Experiment& experiment, Time until)
    : experiment_(experiment),
      topology_(experiment.topology),
      latencies_((topology_.node_count() - topology_.host_count()) / topology_.plane_count(), kNever),
      // A pin holds in one plane only.
      has_detours_(topology_.plane_count() > 1 && !experiment.edges.pins.empty()) {
  for (const NodeId node : topology_.switch_nodes()) {
    Time& latency = latencies_[(node - topology_.host_count()) % latencies_.size()];
    latency = earlier(latency, experiment.switches[node]->latency);
  }
  const auto links_in_plane = static_cast<LinkId>(topology_.links().size() / topology_.plane_count());
  for (const LinkEvent& event : experiment.events) {
    if (event.at >= until) break;
    const LinkId link = event.link % links_in_plane;
    const auto& ends = topology_.links()[link].ends;
    if (event.change.rate > rate(ends[0])) {
      raised_.insert_or_assign(link, event.change.rate.value());
      changes_.push_back(event.at);
    }
    const bool joins_switches = !topology_.is_host(std::min(ends[0].node, ends[1].node));
    if (event.change.up == false && joins_switches && !std::exchange(has_detours_, true))
      changes_.push_back(event.at);
  }
  if (has_detours_ && experiment.edges.pins.empty()) find_even_hop();
}

Rate BestLinks::rate(LinkEnd end) const {
  const LinkId link = topology_.links_of(end.node)[end.port];
  const auto raised = raised_.find(link);
  return raised != raised_.end() ? raised->second : topology_.links()[link].rate;
}

Time BestLinks::delay(LinkEnd from) const {
  const NodeId to = topology_.peer_of(from).node;
  return topology_.link_at(from).delay +
         (topology_.is_host(to) ? Time{} : latencies_[to - topology_.host_count()]);
}

template <class Visitor>
void BestLinks::for_each_fabric_port(NodeId node, Visitor visit) const {
  for (PortId port = 0; port < topology_.port_count(node); ++port) {
    const NodeId peer = topology_.peer_of({node, port}).node;
    if (!topology_.is_host(peer)) visit(LinkEnd{node, port}, peer);
  }
}

double BestLinks::fabric_bps(NodeId node) const {
  double total = 0;
  for_each_fabric_port(node, [&](LinkEnd end, NodeId /*peer*/) { total += rate(end).as_double(); });
  return total;
}

void BestLinks::find_even_hop() {
  const Link* first = nullptr;
  bool are_alike = true;
  std::pair best(kSlowestLink, kNever);
  for (NodeId index = 0; index < latencies_.size(); ++index) {
    for_each_fabric_port(topology_.host_count() + index, [&](LinkEnd end, NodeId /*peer*/) {
      const Link& link = topology_.link_at(end);
      if (first == nullptr) first = &link;
      are_alike = are_alike && link.rate == first->rate && link.delay == first->delay;
      best = {std::max(best.first, rate(end)), earlier(best.second, delay(end))};
    });
  }
  if (are_alike) even_hop_ = best;
}

std::optional<Way> BestLinks::even_way(NodeId from, NodeId to, std::size_t hops) const {
  if (!even_hop_) return std::nullopt;
  return Way{std::vector(hops, Way::Hop::wide(even_hop_->first)),
             even_hop_->second * static_cast<std::int64_t>(hops), std::min(fabric_bps(from), fabric_bps(to))};
}

template <class Extend>
BestLinks::Search BestLinks::search(NodeId from, NodeId to, Extend extend) const {
  using Candidate = std::tuple<std::int64_t, NodeId, NodeId, PortId>;  // score, switch, and the link to it
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  std::unordered_map<NodeId, LinkEnd> tree;
  Search found{{}, Way::kUnlimited};
  double cut_bps = 0;  // of the links that leave the tree
  for (candidates.emplace(0, from, from, 0); !tree.contains(to);) {
    const auto [score, node, parent, port] = candidates.top();
    candidates.pop();
    if (!tree.try_emplace(node, LinkEnd{parent, port}).second || node == to) continue;
    for_each_fabric_port(node, [&, so_far = score](LinkEnd end, NodeId peer) {
      const bool is_inside = tree.contains(peer);
      cut_bps += is_inside ? -rate(end).as_double() : rate(end).as_double();
      if (!is_inside) candidates.emplace(extend(so_far, end), peer, end.node, end.port);
    });
    found.least_cut_bps = std::min(found.least_cut_bps, cut_bps);
  }
  for (NodeId node = to; node != from; node = found.path.back().node) found.path.push_back(tree.at(node));
  return found;
}

Way BestLinks::any_way(NodeId from, NodeId to) const {
  const Search nearest =
      search(from, to, [this](std::int64_t so_far, LinkEnd end) { return so_far + delay(end).count(); });
  const Search quickest = search(from, to, [this](std::int64_t so_far, LinkEnd end) {
    return so_far + rate(end).time_for(kMiB).count();
  });
  // Taking the fastest links first leaves a narrow place for last.
  const Search widest =
      search(from, to, [this](std::int64_t /*so_far*/, LinkEnd end) { return -rate(end).in_bps(); });

  Way way{.cut_bps = std::min(
              {nearest.least_cut_bps, quickest.least_cut_bps, widest.least_cut_bps, fabric_bps(to)})};
  for (const LinkEnd end : nearest.path) way.delay += delay(end);
  for (const LinkEnd end : quickest.path) way.hops.push_back(Way::Hop::wide(rate(end)));
  return way;
}

}  // namespace sluice
