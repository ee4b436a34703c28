#include "analysis/queue_results.hpp"

#include <numeric>

namespace sluice {
namespace {

constexpr std::size_t kBusiestPorts = 6;

/// `counts` are by the gauge's buckets, and the rest of the samples were of an empty queue.
QueueDistribution queue_distribution(const std::vector<std::int64_t>& counts, std::int64_t samples,
                                     Bytes peak) {
  std::int64_t so_far = std::max<std::int64_t>(samples - std::reduce(counts.begin(), counts.end()), 0);
  QueueDistribution result{.steps = {{0, so_far}}};
  for (std::size_t bucket = 0; bucket < counts.size(); ++bucket) {
    if (counts[bucket] > 0)
      result.steps.push_back({std::min(QueueGauge::upper_edge(bucket), peak), so_far += counts[bucket]});
  }
  return result;
}

}  // namespace

std::optional<Bytes> QueueDistribution::percentile(std::int64_t per_thousand) const {
  const std::optional<std::int64_t> rank = supported_rank(samples(), per_thousand);
  if (!rank) return std::nullopt;
  return std::ranges::lower_bound(steps, *rank, {}, &Step::samples)->up_to;
}

std::optional<QueueResults> measure_queues(const Topology& topology, const RunRecord& record, Time duration) {
  const std::int64_t samples = duration / QueueGauge::kPeriod;
  std::vector<std::pair<double, LinkEnd>> ports;  // each with the sum of its samples
  std::vector<std::int64_t> pooled;
  Bytes peak = 0;
  for (const NodeId node : topology.switch_nodes()) {
    for (PortId port = 0; record.has_ports(node) && port < topology.port_count(node); ++port) {
      const QueueGauge& gauge = record.queue({node, port});
      const std::vector<std::int64_t> counts = gauge.samples(duration);
      pooled.resize(std::max(pooled.size(), counts.size()));
      double sum = 0;
      for (std::size_t bucket = 0; bucket < counts.size(); ++bucket) {
        if (counts[bucket] == 0) continue;
        pooled[bucket] += counts[bucket];
        sum += static_cast<double>(counts[bucket]) * static_cast<double>(QueueGauge::upper_edge(bucket));
      }
      ports.push_back({sum, {node, port}});
      peak = std::max(peak, gauge.peak());
    }
  }
  if (ports.empty() || samples == 0) return std::nullopt;

  QueueResults result{ports.size(), queue_distribution(pooled, samples * std::ssize(ports), peak)};
  std::ranges::stable_sort(ports, std::greater{}, [](const auto& each) { return each.first; });
  for (const auto& [sum, end] : std::span(ports).first(std::min(ports.size(), kBusiestPorts))) {
    if (sum == 0 && !result.busiest.empty()) break;
    const QueueGauge& gauge = record.queue(end);
    result.busiest.push_back(queue_distribution(gauge.samples(duration), samples, gauge.peak()));
    result.busiest.back().port = topology.name_of(end);
  }
  return result;
}

}  // namespace sluice
