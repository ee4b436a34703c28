#include "analysis/unfinished_job.hpp"

namespace sluice {
namespace {

struct PlannedWork {
  std::int64_t flows = 0;
  std::int64_t latencies = 0;
};

/// Returns false if it ran out of steps.
bool count_planned(Schedule& schedule, PlannedWork& work, std::uint64_t& steps_left) {
  while (const std::optional<Step> step = schedule.next()) {
    if (steps_left-- == 0) return false;
    if (step->kind == Step::Kind::kSend && !step->is_signal) ++work.flows;
    if (step->is_timed) ++work.latencies;
    if (step->inner && !count_planned(*step->inner, work, steps_left)) return false;
  }
  return true;
}

/// Nothing if that would take long beside the run itself: a job may be all but endless.
std::optional<PlannedWork> planned_work(const Job& job, const JobRanks& ranks) {
  constexpr std::uint64_t kMostSteps = 10'000'000;
  std::uint64_t steps_left = 0;
  for (const PlacedRank* rank : ranks) steps_left += rank != nullptr ? 16 * rank->steps_taken : 0;
  steps_left = std::min(steps_left, kMostSteps);
  PlannedWork work;
  for (Rank rank = 0; rank < ranks.size(); ++rank) {
    if (ranks[rank] != nullptr && !count_planned(*job.workload->schedule(rank), work, steps_left)) return {};
  }
  return work;
}

/// The least that some values can be. Of the others, it is only known that they are not below 0.
class LeastValues {
 public:
  void add(double value, std::int64_t count = 1) { values_.emplace_back(value, count); }

  /// `total` counts them all, and is 0 if that is not known.
  LowerBounds bounds(std::int64_t total) && {
    if (values_.empty()) return {};
    std::ranges::sort(values_, std::greater{});
    if (total == 0) return {.max = values_.front().first};
    double sum = 0;
    for (const auto& [value, count] : values_) sum += value * static_cast<double>(count);
    return {sum / static_cast<double>(total), percentile(500, total), percentile(990, total),
            percentile(999, total), values_.front().first};
  }

 private:
  /// By nearest rank, counted from the top.
  [[nodiscard]] std::optional<double> percentile(std::int64_t per_thousand, std::int64_t total) const {
    std::int64_t above = total - (total * per_thousand + 999) / 1000;
    for (const auto& [value, count] : values_) {
      above -= count;
      if (above < 0) return value;
    }
    return std::nullopt;
  }

  std::vector<std::pair<double, std::int64_t>> values_;
};

/// However little of a message had gone, it cannot beat its ideal.
LowerBounds at_least_one(LowerBounds bounds) {
  for (std::optional<double>* const least :
       {&bounds.mean, &bounds.p50, &bounds.p99, &bounds.p999, &bounds.max}) {
    if (*least) *least = std::max(**least, 1.0);
  }
  return bounds;
}

}  // namespace

UnfinishedJob bound_job(const Job& job, const JobRanks& ranks, PathModel& paths, Time now) {
  UnfinishedJob result;
  result.has_requests = job.workload->has_requests();
  if (const Time start = start_of(ranks); start < now) result.least_time = now - start;
  LeastValues times;
  LeastValues slowdowns;
  LeastValues latency_times;
  std::int64_t flows_finished = 0;
  std::int64_t timed_late = 0;
  for (Rank rank = 0; rank < ranks.size(); ++rank) {
    if (ranks[rank] == nullptr) continue;
    const auto add_flow = [&](Rank peer, Bytes size, Time time) {
      const TransferCost cost = paths.cost(job, rank, peer, size);
      times.add(to_us(time));
      slowdowns.add(to_seconds(time) / to_seconds(cost.delivery + cost.acknowledgement));
    };
    const RankRecord& record = *ranks[rank];
    flows_finished += record.sends.sums().count;
    for (const SendRecord& send : record.sends.kept())
      add_flow(send.message.peer, send.size, send.end - send.start);
    result.timed_finished += record.latencies.sums().count;
    timed_late += record.latencies.sums().count - record.latencies.within_target();
    for (const auto& [floor, bin] : record.latencies.bins()) latency_times.add(to_us(Time{floor}), bin.count);
    for (const OpenStep& step : record.open_steps) {
      const Time age = later(now - step.start, {});
      if (step.is_timed) {
        latency_times.add(to_us(age));
        if (age > step.target) ++timed_late;
      } else {
        add_flow(step.peer, step.size, age);
        ++result.flows;
      }
    }
  }

  const PlannedWork planned = planned_work(job, ranks).value_or(PlannedWork{});
  const auto share = [](std::int64_t part, std::int64_t whole) {
    return whole > 0 ? std::optional(static_cast<double>(part) / static_cast<double>(whole)) : std::nullopt;
  };
  result.share_finished = share(flows_finished, planned.flows);
  result.has_all_flows = planned.flows > 0 && flows_finished == planned.flows;
  result.has_all_timed = planned.latencies > 0 && result.timed_finished == planned.latencies;
  result.fct_us = std::move(times).bounds(planned.flows);
  result.slowdown = at_least_one(std::move(slowdowns).bounds(planned.flows));
  result.latency_us = std::move(latency_times).bounds(planned.latencies);
  if (result.has_requests) result.most_share_met = share(planned.latencies - timed_late, planned.latencies);
  return result;
}

}  // namespace sluice
