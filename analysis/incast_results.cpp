#include "analysis/incast_results.hpp"

namespace sluice {
namespace {

/// When the flows of a job ended, by their queue pairs.
class FlowEnds {
 public:
  explicit FlowEnds(const JobRanks& ranks) : by_rank_(ranks.size()) {
    for (Rank rank = 0; rank < ranks.size(); ++rank) {
      for (const SendRecord& send : ranks[rank]->sends.kept())
        by_rank_[rank].emplace_back(pair_key(send.message.peer, send.message.channel), send.end);
      std::ranges::sort(by_rank_[rank]);
    }
  }

  /// kNever if it has not ended.
  [[nodiscard]] Time of(Rank from, Rank to, std::uint32_t channel) const {
    const std::uint64_t key = pair_key(to, channel);
    const auto found = std::ranges::lower_bound(by_rank_[from], key, {}, &End::first);
    return found != by_rank_[from].end() && found->first == key ? found->second : kNever;
  }

 private:
  using End = std::pair<std::uint64_t, Time>;
  std::vector<std::vector<End>> by_rank_;
};

/// As a job's: its slowest flow alone, or else the receiver's link and the shortest round trip.
Time ideal_of(const Incast& incast, const Job& job, PathModel& paths) {
  LinkLoads loads(incast.flows.size() + 1);  // the receiver, and then the senders
  Time slowest{};
  Rank sender = 0;
  for (const Incast::Flow& flow : incast.flows) {
    const TransferCost cost = paths.cost(job, flow.from, incast.to, flow.size);
    loads.add(++sender, 0, cost);
    slowest = later(slowest, cost.delivery + cost.acknowledgement);
  }
  return later(slowest, loads.bound());
}

}  // namespace

std::optional<IncastResults> measure_incasts(const Experiment& experiment, const Job& job,
                                             const JobRanks& ranks, PathModel& paths, Time now) {
  if (job.workload->incast_count() == 0 || std::ranges::count(ranks, nullptr) > 0) return std::nullopt;
  const FlowEnds ends(ranks);
  IncastResults result;
  std::vector<Completion> measured;
  for (std::size_t index = 0; index < job.workload->incast_count(); ++index) {
    const Incast incast = job.workload->incast(index);
    Time start = kNever;
    Time end{};
    Bytes size = 0;
    for (const Incast::Flow& flow : incast.flows) {
      start = earlier(start, ranks[flow.from]->started_at.value_or(job.settings.start) + incast.at);
      end = later(end, ends.of(flow.from, incast.to, flow.channel));
      size += flow.size;
    }
    const bool has_ended = end != kNever;
    if (!has_ended) end = later(start, now);
    const Time ideal = ideal_of(incast, job, paths.before(end));
    const double slowdown = to_seconds(end - start) / to_seconds(ideal);
    const Completion completion{size, end - start, has_ended ? slowdown : std::max(slowdown, 1.0), has_ended};
    const bool is_in_warm_up = start < experiment.run.warm_up.value_or(Time{});
    result.each.push_back(
        {job.hosts[incast.to], incast.flows.size(), start, ideal, completion, is_in_warm_up});
    if (!is_in_warm_up) measured.push_back(completion);
  }
  result.in_warm_up = std::ssize(result.each) - std::ssize(measured);
  result.measured = measure_group(measured);
  return result;
}

}  // namespace sluice
