// What a run measured of a job's streams. docs/streams.md defines each figure.
#pragma once

#include "model/run_record.hpp"

namespace sluice {

/// Of one stream, or of several together. What only an end in another process knows is absent.
struct StreamFigures {
  std::optional<std::int64_t> sent;
  std::optional<std::int64_t> received;
  std::optional<std::int64_t> lost;
  std::optional<std::int64_t> reordered;
  std::optional<std::int64_t> duplicates;
  std::optional<std::int64_t> marked;
  std::optional<double> sent_gbps;
  std::optional<double> received_gbps;
  FrameLatencies latencies;
  std::optional<Timestamps> timestamps;

  [[nodiscard]] std::optional<double> loss_share() const {
    if (!lost || !received || *lost + *received == 0) return std::nullopt;
    return static_cast<double>(*lost) / static_cast<double>(*lost + *received);
  }
};

struct StreamResult : StreamFigures {
  HostId from = 0;
  HostId to = 0;
};

struct StreamResults {
  StreamFigures total;
  std::vector<StreamResult> each;  ///< with an end in this process
};

/// Unless the run `is_complete`, frames may still have been on their way.
StreamResults measure_streams(const Job& job, const JobRanks& ranks, bool is_complete);

}  // namespace sluice
