// What the readers of traces share. All throw InputError, with the place of the fault.
#pragma once

#include "core/import_report.hpp"
#include "traffic-gen/workload/program_builder.hpp"

namespace sluice {

inline constexpr Bytes kLargestTrace = 2 * kGiB;

/// What some formats leave to the program that runs them.
struct TraceSettings {
  std::optional<std::vector<int>> dimensions;
  double teraflops = 1000;
  std::optional<Bytes> size;

  void declare(Settings& settings);
};

struct TraceRequest {
  std::vector<std::string> files;  ///< at least one
  const Cluster& cluster;
  const RankPlacement& placement;
  std::shared_ptr<const Lowering> collectives;
  const Repetition& repetition;
  const TraceSettings& settings;

  /// On the first so many of the job's hosts. Each `together` in a row stay neighbours.
  [[nodiscard]] ProgramBuilder program_for(std::size_t ranks, std::size_t together = 1) const;
  [[nodiscard]] const std::string& only_file() const;
  [[nodiscard]] std::size_t host_count() const { return placement.host_count(cluster); }
  /// Or else the trace is being imported, and gets as many hosts as it asks for.
  [[nodiscard]] bool has_topology() const { return !cluster.rate_of_host.empty(); }
};

/// Puts the report's lines in front of the workload's notes.
PlacedWorkload with_report(PlacedWorkload placed, const ImportReport& report);

PlacedWorkload read_aicb(const TraceRequest& request);
PlacedWorkload read_chakra(const TraceRequest& request);
PlacedWorkload read_flow_table(const TraceRequest& request);
PlacedWorkload read_goal(const TraceRequest& request);
PlacedWorkload read_msccl(const TraceRequest& request);
PlacedWorkload read_nccl_log(const TraceRequest& request);

/// Whether a text starts as an AICB workload does. It is in lower case.
bool looks_like_aicb(std::string_view start);

}  // namespace sluice
