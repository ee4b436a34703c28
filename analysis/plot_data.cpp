#include "analysis/plot_data.hpp"

#include <fmt/format.h>

namespace sluice {
namespace {

constexpr std::size_t kMostQueues = 6;
constexpr std::size_t kMostPausedPorts = 32;
constexpr std::size_t kMostFlows = 16;
constexpr std::size_t kMostRanks = 1024;

/// The ports with the highest figure, of those above 0.
std::vector<LinkEnd> top_ports(const Experiment& experiment, const RunRecord& record, std::size_t count,
                               const std::function<std::int64_t(LinkEnd)>& figure) {
  const Topology& topology = experiment.topology;
  std::vector<std::pair<std::int64_t, LinkEnd>> all;
  for (const NodeId node : topology.all_nodes()) {
    for (PortId port = 0; port < topology.port_count(node) && record.has_ports(node); ++port) {
      if (const std::int64_t value = figure({node, port}); value > 0) all.push_back({value, {node, port}});
    }
  }
  std::ranges::stable_sort(all, std::greater{}, [](const auto& each) { return each.first; });
  std::vector<LinkEnd> ends(std::min(all.size(), count));
  for (std::size_t index = 0; index < ends.size(); ++index) ends[index] = all[index].second;
  return ends;
}

void add_topology(PlotData& data, const Experiment& experiment, const RunRecord& record) {
  const Topology& topology = experiment.topology;
  data.tier_of_node = topology.tiers();
  for (const NodeId node : topology.switch_nodes())
    data.tier_of_node[node] = std::max(data.tier_of_node[node], 1U);
  std::vector<std::size_t> first_port;
  std::size_t ports = 0;
  for (const NodeId node : topology.all_nodes()) {
    data.node_names.push_back(topology.name_of(node));
    first_port.push_back(
        std::exchange(ports, ports + (record.has_ports(node) ? topology.port_count(node) : 0)));
  }
  for (const Link& link : topology.links()) {
    // An end that another process runs shows the near one's figures.
    const LinkEnd one = link.ends[record.has_ports(link.ends[0].node) ? 0 : 1];
    const LinkEnd other = link.ends[record.has_ports(link.ends[1].node) ? 1 : 0];
    if (!record.has_ports(one.node)) continue;
    data.links.push_back({first_port[one.node] + one.port, first_port[other.node] + other.port});
    data.link_nodes.push_back({link.ends[0].node, link.ends[1].node});
  }
}

QueuePlot queue_plot(const Experiment& experiment, const RunRecord& record, LinkEnd end, Time duration) {
  PeakSeries series = record.queue(end).history(duration);
  while (std::cmp_greater_equal(duration / series.period(), QueueGauge::kMostPeriods)) series.coarsen();
  QueuePlot plot{experiment.topology.name_of(end), series.period(), series.peaks(), {}, {}};
  const PortRecord& port = record.port(end);
  const SwitchSettings& settings = *experiment.switches[end.node];
  if (settings.ecn.enabled && settings.marks_by_red())
    plot.ecn = experiment.ecn_at(end, port.rate, port.counters.busiest_priority());
  if (const BufferOccupancy& occupancy = record.switch_at(end.node).occupancy;
      occupancy.peak > 0 && settings.pauses_by_alpha())
    plot.pfc = occupancy.xoff * occupancy.groups;
  return plot;
}

void add_ranks(PlotData& data, const Experiment& experiment, const RunRecord& record, Time duration) {
  const std::vector<Job>& jobs = experiment.jobs;
  std::size_t total = 0;
  for (const Job& job : jobs) total += job.hosts.size();
  const std::size_t stride = total > kMostRanks ? (total + kMostRanks - 1) / kMostRanks : 1;
  const std::vector<JobRanks> ranks = record.ranks_by_job(experiment);
  std::size_t place = 0;  // among the ranks of all jobs
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    for (Rank rank = 0; rank < jobs[index].hosts.size(); ++rank) {
      const PlacedRank* const own = ranks[index][rank];
      if (place++ % stride != 0 || own == nullptr) continue;
      const std::string name = fmt::format("{} {}", jobs[index].name, rank);
      data.ranks.push_back({name, "computing", own->compute_spans.all()});
      data.ranks.push_back({name, "sending", own->sends.spans(duration).all()});
    }
  }
}

}  // namespace

PlotData gather_plot_data(const Experiment& experiment, const RunRecord& record, Time duration) {
  const Topology& topology = experiment.topology;
  PlotData data;
  add_topology(data, experiment, record);
  const auto depth = [&](LinkEnd end) {
    return topology.is_host(end.node) || record.fluid ? 0 : record.queue(end).peak();
  };
  const std::vector<LinkEnd> deepest = top_ports(experiment, record, kMostQueues, depth);
  for (const LinkEnd end : deepest) {
    if (50 * depth(end) > depth(deepest.front()))
      data.queues.push_back(queue_plot(experiment, record, end, duration));
  }
  for (const LinkEnd end : top_ports(experiment, record, kMostPausedPorts, [&](LinkEnd each) {
         return record.port(each).pauses.time_paused(duration).count();
       })) {
    std::vector<Spans::Span> spans = record.port(end).pause_spans.all();
    // A wait for credit has no end until the credit comes.
    if (!spans.empty() && spans.back().to == kNever) spans.back().to = later(duration, spans.back().from);
    data.pauses.push_back({topology.name_of(end), "paused", std::move(spans)});
  }

  data.flows = flow_traces(experiment, record);
  std::ranges::stable_sort(data.flows, std::greater{},
                           [](const FlowTrace& trace) { return trace.period * std::ssize(trace.samples); });
  data.flows.resize(std::min(data.flows.size(), kMostFlows));
  for (FlowTrace& trace : data.flows) {
    // run.sample can give far more than a screen shows.
    while (trace.samples.size() > 2 * QueueGauge::kMostPeriods) {
      trace.period *= 2;
      std::erase_if(trace.samples,
                    [&](const FlowSample& sample) { return sample.at % trace.period != Time{}; });
    }
  }
  add_ranks(data, experiment, record, duration);
  return data;
}

}  // namespace sluice
