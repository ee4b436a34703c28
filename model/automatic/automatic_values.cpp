#include "model/automatic/automatic_values.hpp"

#include "model/automatic/queue_waits.hpp"
#include "model/automatic/slowed_paths.hpp"

namespace sluice {
namespace {

void size_buffers(Experiment& experiment) {
  std::map<std::pair<std::shared_ptr<const SwitchSettings>, Bytes>, std::shared_ptr<const SwitchSettings>>
      resized;
  for (const NodeId node : experiment.topology.switch_nodes()) {
    SwitchSettings own = *experiment.switches[node];
    own.buffer.size =
        automatic_size(own.buffer, experiment.first_pause_loops(node), experiment.largest_frame);
    if (own.buffer.size == experiment.switches[node]->buffer.size) continue;
    std::shared_ptr<const SwitchSettings>& shared = resized[{experiment.switches[node], own.buffer.size}];
    if (!shared) shared = std::make_shared<const SwitchSettings>(own);
    experiment.switches[node] = shared;
  }
}

PortScale scale_for(const Demand& all) {
  PortScale scale{.largest_frame = all.largest_frame};
  if (all.longest_rtt > Time{}) scale.base_rtt = all.longest_rtt;
  scale.marking.fill(all.marking().value_or(Marking::kDcqcn));
  return scale;
}

/// A port that no job is expected at may still get one after a failure, or traffic from real hosts.
PortScale scale_of_idle_ports(const Experiment& experiment) {
  Demand all{.largest_frame = experiment.largest_frame};
  for (const Job& job : experiment.jobs) {
    all.longest_rtt = later(all.longest_rtt, job.longest_rtt);
    all.want(job.nics.front()->marking(), static_cast<double>(job.workload->total_bytes()));
  }
  if (experiment.jobs.empty()) all.want(experiment.nics.front()->marking(), 1);
  return scale_for(all);
}

std::vector<PortScale> port_scales(const Experiment& experiment, const ExpectedLoad& load) {
  std::vector<PortScale> scales(2 * experiment.topology.links().size(), scale_of_idle_ports(experiment));
  const std::size_t in_plane = scales.size() / experiment.topology.plane_count();
  for (std::size_t port = 0; port < in_plane; ++port) {
    Demand all;
    for (const auto& lane : load.lanes()) all += lane.second.by_port[port];
    if (all.flows == 0) continue;
    scales[port] = scale_for(all);
    scales[port].trimmable = 0;
    for (const auto& [lane, own] : load.lanes()) {
      scales[port].marking[lane] = own.by_port[port].marking().value_or(scales[port].marking[lane]);
      scales[port].trimmable |= own.by_port[port].is_trimmable ? mask_of(lane) : 0;
    }
  }
  for (std::size_t port = in_plane; port < scales.size(); ++port) scales[port] = scales[port - in_plane];
  return scales;
}

/// Apart from its events, and from priorities that are lossy.
bool can_lose_frames(const Experiment& experiment) {
  const auto drops = [](const std::shared_ptr<const SwitchSettings>& settings) {
    return settings && (settings->buffer.headroom || settings->watchdog.acts());
  };
  return !experiment.faults.empty() || !experiment.ports.empty() ||
         std::ranges::any_of(experiment.switches, drops) ||
         std::ranges::any_of(experiment.topology.links(), [](const Link& link) { return link.loss > 0; });
}

Time first_chance_of_loss(const Experiment& experiment) {
  if (can_lose_frames(experiment)) return {};
  const auto first = std::ranges::find_if(experiment.events, [](const LinkEvent& event) {
    return event.change.up == false || event.change.loss > 0;
  });
  return first != experiment.events.end() ? first->at : kNever;
}

void count_rivals_of_reads(Experiment& experiment) {
  const auto reads = [](const Job& job) { return job.settings.operation == RdmaOperation::kRead; };
  if (std::ranges::none_of(experiment.jobs, reads)) return;
  std::vector<std::int64_t> queue_pairs(experiment.topology.host_count());
  for (const Job& job : experiment.jobs)
    job.for_each_pair([&](Rank from, Rank /*to*/) { queue_pairs[job.hosts[from]] += job.channels(); });
  for (Job& job : experiment.jobs) {
    if (!reads(job)) continue;
    for (const HostId host : job.hosts)
      job.rivals_of_reads = std::max(job.rivals_of_reads, queue_pairs[host]);
  }
}

/// In one switch. A packet that several hold for all that time will be sent again.
Time longest_hold(const Experiment& experiment) {
  Time longest{};
  for (const auto& settings : experiment.switches) {
    if (!settings) continue;
    for (const ChosenAlgorithm& each : settings->algorithms)
      longest = later(longest, each.traits.longest_hold);
  }
  return longest;
}

/// Gives each connection that keeps to one plane the plane in which its two ends have least to do so far.
class PlaneChooser {
 public:
  explicit PlaneChooser(const Experiment& experiment)
      : experiment_(experiment),
        planes_(experiment.topology.plane_count()),
        of_hosts_(std::size_t{2} * experiment.topology.host_count() * planes_),
        of_edges_(2 * experiment.edges.switches.size() * planes_) {}

  void assign(Job& job) {
    job.planes.clear();
    const std::uint32_t queue_pairs = job.workload->channels() * job.stripes;
    for (const Pair& pair : pairs_of(job)) {
      const auto kilobytes_each = static_cast<Bytes>(pair.bytes / queue_pairs) / kKB + 1;
      job.planes.emplace(pair_key(pair.from, pair.to),
                         choose(job.hosts[pair.from], job.hosts[pair.to], queue_pairs, kilobytes_each));
    }
  }

 private:
  struct Pair {
    Rank from;
    Rank to;
    double bytes = 0;
  };

  /// Those that keep to one plane, the largest first.
  [[nodiscard]] std::vector<Pair> pairs_of(const Job& job) const {
    // Beyond this, hosts have so many peers that counting round spreads them as well.
    constexpr std::size_t kMostPairs = std::size_t{1} << 20U;
    std::vector<Pair> pairs;
    tsl::robin_map<std::uint64_t, std::size_t, MixedHash> places;
    job.for_each_pair([&](Rank from, Rank to) {
      if (pairs.size() < kMostPairs && !job.nics[from]->paths->needs().sprays &&
          !experiment_.servers.joins(job.hosts[from], job.hosts[to]) &&
          places.emplace(pair_key(from, to), pairs.size()).second)
        pairs.push_back({from, to});
    });
    auto of_collectives = static_cast<double>(job.workload->total_bytes());
    job.workload->for_each_send([&](Rank from, Rank to, double bytes) {
      of_collectives -= bytes;
      if (const auto place = places.find(pair_key(from, to)); place != places.end())
        pairs[place->second].bytes += bytes;
    });
    for (Pair& pair : pairs) pair.bytes += std::max(of_collectives, 0.0) / static_cast<double>(pairs.size());
    std::ranges::stable_sort(pairs, std::greater{}, &Pair::bytes);
    return pairs;
  }

  Plane choose(HostId from, HostId to, std::uint32_t queue_pairs, Bytes kilobytes_each) {
    const auto counts = [this](std::vector<Bytes>& all, std::size_t owner, bool inwards) {
      return &all[(2 * owner + (inwards ? 1 : 0)) * planes_];
    };
    const std::uint32_t from_edge = experiment_.edges.of(from).edge;
    const std::uint32_t to_edge = experiment_.edges.of(to).edge;
    Bytes* const out = counts(of_hosts_, from, false);
    Bytes* const in = counts(of_hosts_, to, true);
    Bytes* const up = counts(of_edges_, from_edge, false);
    Bytes* const down = counts(of_edges_, to_edge, true);
    const std::uint32_t leaves_edge = from_edge != to_edge ? 1 : 0;
    const auto load = [&](std::uint32_t plane) {
      return std::tuple(std::max(out[plane], in[plane]), out[plane] + in[plane],
                        leaves_edge * (up[plane] + down[plane]));
    };
    std::uint32_t best = (from + to) % planes_;
    for (std::uint32_t step = 1; step < planes_; ++step) {
      if (const std::uint32_t plane = (from + to + step) % planes_; load(plane) < load(best)) best = plane;
    }
    for (std::uint32_t index = 0; index < queue_pairs; ++index) {
      const std::uint32_t plane = (best + index) % planes_;
      for (Bytes* const own : {out, in}) own[plane] += kilobytes_each;
      for (Bytes* const shared : {up, down}) shared[plane] += leaves_edge * kilobytes_each;
    }
    return static_cast<Plane>(best);
  }

  const Experiment& experiment_;
  std::uint32_t planes_;
  // Kilobytes, by owner, direction and plane.
  std::vector<Bytes> of_hosts_;
  std::vector<Bytes> of_edges_;
};

}  // namespace

void set_automatic_values(Experiment& experiment) {
  size_buffers(experiment);
  PathStages stages(experiment);
  ExpectedLoad load(experiment, stages);
  for (Job& job : experiment.jobs) job.longest_rtt = load.add(job);
  experiment.port_scales = port_scales(experiment, load);
  experiment.loses_from = first_chance_of_loss(experiment);
  count_rivals_of_reads(experiment);

  std::map<Priority, std::shared_ptr<const PathTable>> tables;
  PriorityMask lossless = ~PriorityMask{0};
  PriorityMask trimmed = 0;
  for (const auto& settings : experiment.switches) {
    if (!settings) continue;
    lossless &= settings->buffer.lossless_mask();
    trimmed |= settings->does_trim() ? ~settings->buffer.lossless_mask() : 0;
  }
  for (const auto& lane : load.lanes()) {
    PathTable table = path_table(experiment, stages, load, lane.first);
    add_slowdowns(table, experiment, stages, lane.second);
    tables[lane.first] = std::make_shared<const PathTable>(std::move(table));
  }
  const Time hold = longest_hold(experiment);
  for (Job& job : experiment.jobs) {
    job.paths = tables[job.lane()];
    job.longest_hold = hold;
    job.is_lossless = contains(lossless, job.lane());
    job.is_trimmed = contains(trimmed, job.lane());
  }
  if (experiment.topology.plane_count() == 1) return;
  PlaneChooser planes(experiment);
  for (Job& job : experiment.jobs) planes.assign(job);
}

}  // namespace sluice
