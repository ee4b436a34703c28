#include "analysis/size_results.hpp"

#include <cmath>

#include "analysis/job_results.hpp"

namespace sluice {
namespace {

/// Of the flows whose senders ran here. Both lists are sorted.
struct PlannedSizes {
  std::vector<Bytes> all;
  std::vector<Bytes> after_warm_up;
  bool are_alike = true;
};

PlannedSizes planned_sizes(const Job& job, const JobRanks& ranks, Time warm_up) {
  PlannedSizes sizes;
  std::optional<PlannedFlow> first;
  job.workload->for_each_flow([&](const PlannedFlow& flow) {
    if (!first) first = flow;
    sizes.are_alike &= flow.size == first->size && flow.start == first->start;
    if (ranks[flow.from] == nullptr) return;
    sizes.all.push_back(flow.size);
    if (!flow.start || ranks[flow.from]->started_at.value_or(job.settings.start) + *flow.start >= warm_up)
      sizes.after_warm_up.push_back(flow.size);
  });
  std::ranges::sort(sizes.all);
  std::ranges::sort(sizes.after_warm_up);
  return sizes;
}

/// They come from what was planned and not from what ended, so that all variants have the same. Flows of one
/// size share a bucket, which can leave fewer.
std::vector<Bytes> bucket_edges(const std::vector<Bytes>& sorted, std::int64_t buckets) {
  std::vector<Bytes> edges;
  for (std::int64_t bucket = 1; bucket <= buckets && !sorted.empty(); ++bucket)
    edges.push_back(sorted[static_cast<std::size_t>((std::ssize(sorted) * bucket - 1) / buckets)]);
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  return edges;
}

/// It leaves out the time that frames take to send, which differs between controllers by their headers.
std::optional<Bytes> bandwidth_delay_product(const Experiment& experiment, const Job& job, PathModel& paths) {
  const Topology& topology = experiment.topology;
  double most = 0;
  job.workload->for_each_pair([&](Rank from, Rank to) {
    const TransferCost cost = paths.cost(job, from, to, 0);
    const double rate = topology.link_at({job.hosts[from], 0}).rate.as_double() * topology.plane_count();
    if (!cost.is_inside) most = std::max(most, rate / 8 * to_seconds(cost.propagation));
  });
  return most >= 1 ? std::optional<Bytes>(std::llround(most)) : std::nullopt;
}

/// Every flow that began after the warm-up or has yet to begin, by size.
std::vector<Completion> completions_of(const Job& job, const JobRanks& ranks,
                                       std::span<const FlowResult> finished, const PlannedSizes& planned,
                                       PathModel& paths, Window measured) {
  std::vector<Completion> flows;
  std::vector<Bytes> begun;
  const auto add = [&](Time start, const Completion& flow) {
    begun.push_back(flow.size);
    if (start >= measured.from) flows.push_back(flow);
  };
  for (const FlowResult& flow : finished)
    add(flow.start, {flow.size, flow.end - flow.start, flow.slowdown(), true});
  for (Rank rank = 0; rank < ranks.size(); ++rank) {
    if (ranks[rank] == nullptr) continue;
    for (const OpenStep& step : ranks[rank]->open_steps) {
      const TransferCost cost = paths.before(measured.until).cost(job, rank, step.peer, step.size);
      const Time age = later(measured.until - step.start, {});
      add(step.start, {step.size, age,
                       std::max(to_seconds(age) / to_seconds(cost.delivery + cost.acknowledgement), 1.0)});
    }
  }
  if (begun.size() < planned.all.size()) {
    std::ranges::sort(begun);
    std::vector<Bytes> waiting;
    std::ranges::set_difference(planned.all, begun, std::back_inserter(waiting));
    // A run that ends in its warm-up has not begun all the flows of that.
    if (measured.until < measured.from) waiting = planned.after_warm_up;
    for (const Bytes size : waiting) flows.push_back({size});
  }
  std::ranges::sort(flows, {}, &Completion::size);
  return flows;
}

/// Takes the flows up to a size off the front.
std::span<const Completion> take_up_to(std::span<const Completion>& flows, Bytes size) {
  const std::span<const Completion> taken(flows.begin(),
                                          std::ranges::upper_bound(flows, size, {}, &Completion::size));
  flows = flows.subspan(taken.size());
  return taken;
}

}  // namespace

std::optional<SizeResults> measure_by_size(const Experiment& experiment, const Job& job,
                                           const JobRanks& ranks, std::span<const FlowResult> finished,
                                           PathModel& paths, Time now) {
  const RunSettings& run = experiment.run;
  const Time warm_up = run.warm_up.value_or(Time{});
  const PlannedSizes planned = planned_sizes(job, ranks, warm_up);
  if (planned.are_alike || planned.all.empty()) return std::nullopt;
  const std::vector<Completion> flows = completions_of(job, ranks, finished, planned, paths, {warm_up, now});

  SizeResults result{std::ssize(planned.all) - std::ssize(flows), measure_group(flows), run.short_up_to};
  if (!result.short_up_to)
    result.short_up_to = bandwidth_delay_product(experiment, job, paths.before(job.settings.start));
  std::span<const Completion> rest = flows;
  if (result.short_up_to) {
    result.short_flows = measure_group(take_up_to(rest, *result.short_up_to));
    result.long_flows = measure_group(rest);
  }

  std::vector<Bytes> edges = bucket_edges(planned.after_warm_up, run.size_buckets);
  // A flow that was due in the warm-up may have begun after it, and be the largest.
  if (!flows.empty() && edges.empty()) edges.push_back(0);
  if (!flows.empty()) edges.back() = std::max(edges.back(), flows.back().size);
  rest = flows;
  for (const Bytes edge : edges) result.buckets.push_back({measure_group(take_up_to(rest, edge)), edge});
  return result;
}

}  // namespace sluice
