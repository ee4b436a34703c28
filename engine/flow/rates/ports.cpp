#include "engine/flow/rates/ports.hpp"

namespace sluice::flow {

Ports::Ports(const Experiment& experiment, const Router& router, MaxMin& solver)
    : experiment_(experiment), router_(router), solver_(solver) {
  std::set<Priority, std::greater<>> lanes;
  for (const Job& job : experiment.jobs) lanes.insert(job.lane());
  lanes_.assign(lanes.begin(), lanes.end());
}

ResourceId Ports::resource_for(PortIndex index, Priority lane) {
  const auto [entry, is_new] = slots_.try_emplace(index, count());
  const PortSlot slot = entry->second;
  if (is_new) {
    const Topology& topology = experiment_.topology;
    ports_.push_back({index, topology.is_host(topology.end_with(index).node),
                      topology.is_host(topology.end_with(index ^ 1U).node)});
    for (std::uint32_t nth = 0; nth < lane_count(); ++nth) solver_.add_resource(0);
    traffic_.resize(traffic_.size() + lane_count());
    make_stale(slot);
  }
  return resource_at(slot, static_cast<std::uint32_t>(std::ranges::find(lanes_, lane) - lanes_.begin()));
}

double Ports::load(PortSlot slot) const {
  double sum = 0;
  for (std::uint32_t nth = 0; nth < lane_count(); ++nth) sum += solver_.load(resource_at(slot, nth));
  return sum;
}

double Ports::room_at(const Port& port, Rate rate) const {
  // Flows that fill both a NIC and a switch's port wait at the NIC, where they build no queue.
  constexpr double kAheadOfNic = 1 + 1e-5;
  if (port.is_nic) return speed_of(rate);
  double room = speed_of(rate);
  if (port.faces_host) {
    const NicSettings& nic = experiment_.nics[experiment_.topology.end_with(port.index ^ 1U).node]->settings;
    if (nic.receive_rate)
      room = std::min(room, speed_of(*nic.receive_rate) / experiment_.topology.plane_count());
  }
  return room * kAheadOfNic;
}

double Ports::capacity(PortSlot slot) const {
  const double room = room_at(ports_[slot], router_.rate(ports_[slot].index));
  return std::max(room - ports_[slot].answers, room / 16);
}

double Ports::best_capacity(ResourceId resource) const {
  const Port& port = ports_[slot_of(resource)];
  const Rate rate = experiment_.top_rates[port.index / 2];
  const SchedulerSettings& scheduler =
      experiment_.scheduler_at(experiment_.topology.end_with(port.index).node);
  return std::min(room_at(port, rate), speed_of(scheduler.ceiling(lane_of(resource), rate)));
}

void Ports::book(ResourceId resource, Traffic traffic) {
  traffic_[resource].bytes += traffic.bytes;
  traffic_[resource].frames += traffic.frames;
  Port& port = of(resource);
  port.busy += traffic.bytes / speed_of(router_.rate(port.index));
}

void Ports::make_stale(PortSlot slot) {
  if (!std::exchange(ports_[slot].is_stale, true)) stale_.push_back(slot);
}

void Ports::refresh() {
  for (const PortSlot slot : stale_) {
    ports_[slot].is_stale = false;
    for (std::uint32_t nth = 0; nth < lane_count(); ++nth) {
      const ResourceId resource = resource_at(slot, nth);
      const double share = share_of(slot, nth);
      if (std::abs(share - solver_.capacity(resource)) > share * MaxMin::kTolerance / 2)
        solver_.set_capacity(resource, share);
    }
  }
  stale_.clear();
}

/// What a priority would get if it wanted all: guarantees come first, then strict priorities, then weights.
double Ports::share_of(PortSlot slot, std::uint32_t greedy) const {
  const Port& port = ports_[slot];
  const Rate rate = router_.rate(port.index);
  const SchedulerSettings& scheduler =
      experiment_.scheduler_at(experiment_.topology.end_with(port.index).node);
  double left = std::min(capacity(slot), port.most);
  if (lane_count() == 1 && scheduler.max_rates.empty()) return left;

  PerPriority<double> wanted{};
  PerPriority<double> given{};
  const auto give = [&](Priority lane, double most) {
    const double amount = std::min({most, wanted[lane], left});
    given[lane] += amount;
    wanted[lane] -= amount;
    left -= amount;
  };
  for (std::uint32_t nth = 0; nth < lane_count(); ++nth) {
    const ResourceId resource = resource_at(slot, nth);
    const Rate ceiling = scheduler.ceiling(lanes_[nth], rate);
    wanted[lanes_[nth]] =
        std::min(nth == greedy || solver_.is_bottleneck(resource) ? left : solver_.load(resource),
                 ceiling < rate ? speed_of(ceiling) : left);
  }
  for (const ClassRate& least : scheduler.min_rates) give(least.priority, speed_of(least.at(rate)));
  for (const Priority lane : lanes_) {
    if (std::ranges::count(scheduler.strict, lane) > 0) give(lane, left);
  }
  // Each round satisfies some priority, or gives all away.
  for (std::uint32_t round = 0; round < lane_count(); ++round) {
    double weights = 0;
    for (const Priority lane : lanes_) weights += wanted[lane] > 0 ? scheduler.weights[lane] : 0;
    if (weights == 0) break;
    const double each = left / weights;
    for (const Priority lane : lanes_) give(lane, each * scheduler.weights[lane]);
  }
  return given[lanes_[greedy]];
}

}  // namespace sluice::flow
