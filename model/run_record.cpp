#include "model/run_record.hpp"

namespace sluice {

std::vector<JobRanks> RunRecord::ranks_by_job(const Experiment& experiment) const {
  std::vector<JobRanks> ranks;
  ranks.reserve(experiment.jobs.size());
  for (const Job& job : experiment.jobs) ranks.emplace_back(job.hosts.size());
  for (const HostId id : experiment.topology.host_nodes()) {
    if (!has(id)) continue;
    for (const PlacedRank& rank : host(id).ranks) ranks[rank.id.job][rank.id.rank] = &rank;
  }
  return ranks;
}

RankId RunRecord::owner_of(const Experiment& experiment, HostId id, std::uint32_t local_qp) const {
  const auto first_qp = [&](const PlacedRank& rank) { return experiment.jobs[rank.id.job].first_qp; };
  return std::prev(std::ranges::upper_bound(host(id).ranks, local_qp, {}, first_qp))->id;
}

Time start_of(const JobRanks& ranks) {
  Time start = kNever;
  for (const PlacedRank* rank : ranks) {
    if (rank != nullptr) start = earlier(start, rank->started_at.value_or(kNever));
  }
  return start;
}

Time end_of(const JobRanks& ranks) {
  Time end{};
  for (const PlacedRank* rank : ranks) {
    if (rank != nullptr) end = later(end, rank->finished_at.value_or(kNever));
  }
  return end;
}

std::optional<std::int64_t> wrong_elements(const JobRanks& ranks) {
  std::optional<std::int64_t> wrong;
  for (const PlacedRank* rank : ranks) {
    if (rank != nullptr && rank->wrong) wrong = wrong.value_or(0) + *rank->wrong;
  }
  return wrong;
}

}  // namespace sluice
