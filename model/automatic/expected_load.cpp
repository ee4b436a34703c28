#include "model/automatic/expected_load.hpp"

#include "model/traffic_class.hpp"

namespace sluice {

Demand& Demand::operator+=(const Demand& more) {
  flows += more.flows;
  bytes += more.bytes;
  offered_bps += more.offered_bps;
  longest_rtt = later(longest_rtt, more.longest_rtt);
  largest_frame = std::max(largest_frame, more.largest_frame);
  is_trimmable |= more.is_trimmable;
  for (std::size_t index = 0; index < kMarkings; ++index) wanting[index] += more.wanting[index];
  return *this;
}

void Demand::want(std::optional<Marking> marking, double weight) {
  if (marking) wanting[static_cast<std::size_t>(*marking)] += std::max(weight, 1.0);
}

std::optional<Marking> Demand::marking() const {
  const auto* const most = std::ranges::max_element(wanting);
  return *most > 0 ? std::optional(static_cast<Marking>(most - wanting.begin())) : std::nullopt;
}

/// One job's flows from one edge switch to another.
struct ExpectedLoad::Route {
  const std::vector<StageId>* stages = nullptr;
  PathSpan span;
  Demand demand;
};

/// Pairs come by the million, so it sums them by route and by rank before it looks at any port.
class ExpectedLoad::JobFlows {
 public:
  JobFlows(ExpectedLoad& load, const Job& job)
      : load_(load),
        experiment_(load.experiment_),
        job_(job),
        bytes_(static_cast<double>(job.workload->total_bytes())),
        lane_(load.lanes_[job.lane()]),
        ranks_(job.hosts.size()) {
    lane_.by_port.resize(2 * experiment_.topology.links().size() / experiment_.topology.plane_count());
    for (Rank rank = 0; rank < ranks_.size(); ++rank) {
      const NicProfile& nic = *job.nics[rank];
      ranks_[rank] = {.edge = experiment_.edges.of(job.hosts[rank]).edge,
                      .uplink = load.uplink(job.hosts[rank]),
                      .downlink = load.downlink(job.hosts[rank]),
                      .sprays = nic.paths->needs().sprays || load.switches_spray_,
                      .each = {.largest_frame = nic.settings.largest_frame(),
                               .is_trimmable = nic.settings.transport->is_trimmable}};
    }
  }

  Time run() {
    double pairs = 0;
    for_each_pair([&](Rank from, Rank /*to*/) { ++ranks_[from].peers, ++pairs; });
    // Flows that are listed one by one can be of any size, so that one pair may have it all.

    bytes_of_pair_ = job_.workload->generated_messages() > 0 ? 2 * bytes_ / std::max(pairs, 1.0) : bytes_;
    for (Rank rank = 0; rank < ranks_.size(); ++rank)
      ranks_[rank].each.want(job_.nics[rank]->marking(), bytes_ / std::max(pairs, 1.0));
    for_each_pair([this](Rank from, Rank to) { add_pair(from, to); });

    std::map<StageId, Demand> by_stage;
    for (const auto& [edges, route] : routes_) {
      lane_.edge_pairs.emplace(edges >> 32U, static_cast<std::uint32_t>(edges));
      for (std::size_t index = 0; index < route.stages->size(); ++index) {
        by_stage[(*route.stages)[index]] += route.demand;
        if (index > 0) lane_.steps.emplace((*route.stages)[index - 1], (*route.stages)[index]);
      }
    }
    for (const auto& [stage, demand] : by_stage) spread(stage, demand);
    for (const End& end : ranks_) {
      spread(end.uplink, end.sent);
      spread(end.downlink, end.received);
    }
    return longest_rtt_;
  }

 private:
  static constexpr StageId kNoStage = ~StageId{0};

  struct End {
    std::uint32_t edge = 0;
    StageId uplink = 0;
    StageId downlink = 0;
    bool sprays = false;
    Demand each{};  // what its flows have in common
    double peers = 0;
    Demand sent{};
    Demand received{};
    // The last that were noted, which saves most look-ups.
    StageId after_uplink = kNoStage;
    StageId before_downlink = kNoStage;
  };

  void for_each_pair(const PairVisitor& visit) const {
    job_.for_each_pair([&](Rank from, Rank to) {
      if (!experiment_.servers.joins(job_.hosts[from], job_.hosts[to])) visit(from, to);
    });
  }

  Route& route_between(std::uint32_t from_edge, std::uint32_t to_edge) {
    Route& route = routes_[pair_key(from_edge, to_edge)];
    if (route.stages != nullptr) return route;
    route.stages = &load_.stages_.between(from_edge, to_edge);
    for (const StageId stage : *route.stages) route.span += load_.span_of(stage);
    return route;
  }

  void add_pair(Rank from, Rank to) {
    End& sender = ranks_[from];
    End& receiver = ranks_[to];
    Route& route = route_between(sender.edge, receiver.edge);
    PathSpan path = load_.span_of(sender.uplink);
    Demand demand = sender.each;
    demand.offered_bps = path.slowest.as_double() / sender.peers;
    path += route.span;
    path += load_.span_of(receiver.downlink);
    demand.flows = static_cast<double>(job_.channels()) * (sender.sprays ? path.width : 1);
    demand.bytes = bytes_of_pair_;
    demand.longest_rtt = path.base_rtt(job_.nics[from]->settings);
    longest_rtt_ = later(longest_rtt_, demand.longest_rtt);
    for (Demand* const place : {&sender.sent, &route.demand, &receiver.received}) *place += demand;

    const StageId second = route.stages->empty() ? receiver.downlink : route.stages->front();
    if (std::exchange(sender.after_uplink, second) != second) lane_.steps.emplace(sender.uplink, second);
    if (!route.stages->empty() &&
        std::exchange(receiver.before_downlink, route.stages->back()) != route.stages->back())
      lane_.steps.emplace(route.stages->back(), receiver.downlink);
  }

  void spread(StageId stage, Demand demand) {
    if (demand.flows == 0) return;
    const std::vector<LinkEnd>& ports = load_.stages_.ports(stage);
    demand.bytes = std::min(demand.bytes, bytes_);
    demand.offered_bps /= static_cast<double>(ports.size());
    if (job_.nics.front()->settings.base_rtt == BaseRtt::kLongest) demand.longest_rtt = longest_rtt_;
    for (const LinkEnd port : ports) lane_.by_port[experiment_.topology.index_of(port)] += demand;
  }

  ExpectedLoad& load_;
  const Experiment& experiment_;
  const Job& job_;
  double bytes_;
  LaneLoad& lane_;
  std::vector<End> ranks_;
  tsl::robin_map<std::uint64_t, Route, MixedHash> routes_;
  double bytes_of_pair_ = 0;
  Time longest_rtt_{};
};

ExpectedLoad::ExpectedLoad(const Experiment& experiment, PathStages& stages)
    : experiment_(experiment), stages_(stages), switches_spray_(spraying_switch(experiment).has_value()) {}

Time ExpectedLoad::add(const Job& job) { return JobFlows(*this, job).run(); }

const PathSpan& ExpectedLoad::span_of(StageId stage) {
  if (stage >= spans_.size()) spans_.resize(stage + 1);
  if (spans_[stage]) return *spans_[stage];
  PathSpan span{.width = static_cast<std::uint32_t>(stages_.ports(stage).size())};
  for (const LinkEnd port : stages_.ports(stage)) {
    span.cables = later(span.cables, experiment_.round_trip(port));
    span.slowest = std::min(span.slowest, experiment_.topology.link_at(port).rate);
  }
  span.picoseconds_per_byte = 8e12 / span.slowest.as_double();
  return spans_[stage].emplace(span);
}

}  // namespace sluice
