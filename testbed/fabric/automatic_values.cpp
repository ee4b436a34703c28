#include "testbed/fabric/automatic_values.hpp"

#include "testbed/fabric/queue_waits.hpp"

namespace sluice {
namespace {

void size_buffers(Experiment& experiment) {
  std::map<std::pair<std::shared_ptr<const SwitchSettings>, Bytes>, std::shared_ptr<const SwitchSettings>>
      resized;
  for (const NodeId node : experiment.topology.switch_nodes()) {
    SwitchSettings own = *experiment.switches[node];
    own.buffer.size =
        automatic_size(own.buffer, experiment.first_pause_loops(node), experiment.largest_frame);
    // A link that an event speeds up takes its headroom from the pool, as long as that has it.
    const std::vector<PauseLoop> fastest = experiment.pause_loops(node);
    if (divide_buffer(own.buffer, fastest, experiment.largest_frame).shared < kMB)
      own.buffer.size = automatic_size(own.buffer, fastest, experiment.largest_frame);
    if (own.buffer.size == experiment.switches[node]->buffer.size) continue;
    std::shared_ptr<const SwitchSettings>& shared = resized[{experiment.switches[node], own.buffer.size}];
    if (!shared) shared = std::make_shared<const SwitchSettings>(own);
    experiment.switches[node] = shared;
  }
}

PortScale scale_for(const Demand& all) {
  PortScale scale{.largest_frame = all.largest_frame};
  if (all.longest_rtt > Time{}) scale.base_rtt = all.longest_rtt;
  scale.marking.fill(all.marking.value_or(Marking::kDcqcn));
  return scale;
}

/// A port that no job is expected at may still get one after a failure, or traffic from real hosts.
PortScale scale_of_idle_ports(const Experiment& experiment) {
  Demand all{.largest_frame = experiment.largest_frame};
  for (const Job& job : experiment.jobs)
    all += {.longest_rtt = job.longest_rtt, .marking = job.nics.front()->marking()};
  if (experiment.jobs.empty()) all.marking = experiment.nics.front()->marking();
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
    scales[port].with_mrc = 0;
    for (const auto& [lane, own] : load.lanes()) {
      scales[port].marking[lane] = own.by_port[port].marking.value_or(scales[port].marking[lane]);
      scales[port].with_mrc |= own.by_port[port].has_mrc ? mask_of(lane) : 0;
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

std::vector<FabricCondition> conditions_of(const Experiment& experiment) {
  std::vector<FabricCondition> conditions{{.loses = can_lose_frames(experiment)}};
  for (const LinkEvent& event : experiment.events) {
    FabricCondition next = conditions.back();
    next.from = event.at;
    next.loses |= event.change.up == false || event.change.loss > 0;
    const Rate usual = experiment.topology.links()[event.link].rate;
    while (event.change.rate.value_or(usual).in_bps() * next.slowdown < usual.in_bps()) next.slowdown *= 2;
    if (next.loses == conditions.back().loses && next.slowdown == conditions.back().slowdown) continue;
    if (next.from == conditions.back().from) conditions.pop_back();
    conditions.push_back(next);
  }
  return conditions;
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
    // Beyond this, hosts have so many peers that counting round spreads them as well.
    constexpr std::size_t kMostPairs = std::size_t{1} << 20U;
    job.planes.clear();
    job.for_each_pair([&](Rank from, Rank to) {
      if (job.planes.size() == kMostPairs || job.nics[from]->paths->needs().sprays ||
          experiment_.servers.joins(job.hosts[from], job.hosts[to]) ||
          job.planes.contains(pair_key(from, to)))
        return;
      job.planes.emplace(pair_key(from, to),
                         choose(job.hosts[from], job.hosts[to], job.workload->channels() * job.stripes));
    });
  }

 private:
  Plane choose(HostId from, HostId to, std::uint32_t queue_pairs) {
    const auto counts = [this](std::vector<std::uint32_t>& all, std::size_t owner, bool inwards) {
      return &all[(2 * owner + (inwards ? 1 : 0)) * planes_];
    };
    const std::uint32_t from_edge = experiment_.edges.of(from).edge;
    const std::uint32_t to_edge = experiment_.edges.of(to).edge;
    std::uint32_t* const out = counts(of_hosts_, from, false);
    std::uint32_t* const in = counts(of_hosts_, to, true);
    std::uint32_t* const up = counts(of_edges_, from_edge, false);
    std::uint32_t* const down = counts(of_edges_, to_edge, true);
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
      ++out[plane], ++in[plane];
      up[plane] += leaves_edge, down[plane] += leaves_edge;
    }
    return static_cast<Plane>(best);
  }

  const Experiment& experiment_;
  std::uint32_t planes_;
  // Queue pairs, by owner, direction and plane.
  std::vector<std::uint32_t> of_hosts_;
  std::vector<std::uint32_t> of_edges_;
};

}  // namespace

void set_automatic_values(Experiment& experiment) {
  size_buffers(experiment);
  PathStages stages(experiment);
  ExpectedLoad load(experiment, stages);
  for (Job& job : experiment.jobs) job.longest_rtt = load.add(job);
  experiment.port_scales = port_scales(experiment, load);
  experiment.conditions = conditions_of(experiment);

  std::map<Priority, std::shared_ptr<const PathTable>> tables;
  PriorityMask lossless = ~PriorityMask{0};
  PriorityMask trimmed = 0;
  for (const auto& settings : experiment.switches) {
    if (!settings) continue;
    lossless &= settings->buffer.lossless_mask();
    trimmed |= settings->does_trim() ? ~settings->buffer.lossless_mask() : 0;
  }
  for (const auto& lane : load.lanes())
    tables[lane.first] = std::make_shared<const PathTable>(path_table(experiment, stages, load, lane.first));
  for (Job& job : experiment.jobs) {
    job.paths = tables[job.lane()];
    job.is_lossless = contains(lossless, job.lane());
    job.is_trimmed = contains(trimmed, job.lane());
  }
  if (experiment.topology.plane_count() == 1) return;
  PlaneChooser planes(experiment);
  for (Job& job : experiment.jobs) planes.assign(job);
}

}  // namespace sluice
