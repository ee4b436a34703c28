// For how long the switches' queues had each length. docs/distributions.md defines each figure.
#pragma once

#include "analysis/statistics.hpp"
#include "model/run_record.hpp"

namespace sluice {

struct QueueDistribution {
  struct Step {
    Bytes up_to;
    std::int64_t samples;  ///< of this step and all below it
  };

  std::string port{};         ///< empty if it is of several
  std::vector<Step> steps{};  ///< the first is the empty queue

  [[nodiscard]] std::int64_t samples() const { return steps.empty() ? 0 : steps.back().samples; }
  /// Nothing if there are too few samples to tell it.
  [[nodiscard]] std::optional<Bytes> percentile(std::int64_t per_thousand) const;
};

struct QueueResults {
  std::size_t ports = 0;
  QueueDistribution all{};
  std::vector<QueueDistribution> busiest{};  ///< at least one, by their mean lengths
};

/// Nothing if no switch ran here, or the run was too short for a sample.
std::optional<QueueResults> measure_queues(const Topology& topology, const RunRecord& record, Time duration);

}  // namespace sluice
