#pragma once

#include <string>
#include <vector>

#include "analysis/results.hpp"
#include "engine/packet/virtual_engine.hpp"

namespace sluice::test {

/// The first variant of a scenario, with KEY=VALUE overrides.
Experiment experiment_of(const std::string& toml, const std::vector<std::string>& assignments = {});

RunResult run(const std::string& toml, const std::vector<std::string>& assignments = {},
              const VirtualOptions& options = {});

RunRecord record_of(const Experiment& experiment, const VirtualOptions& options = {},
                    const Recording& recording = {});

/// Without side runs.
RunResult run_once(const Experiment& experiment, const VirtualOptions& options = {});

const PortResult& port_between(const RunResult& result, const std::string& node, const std::string& peer);

inline std::int64_t drops(const RunResult& result, DropCause cause) {
  return result.totals.drops_by_cause[static_cast<std::size_t>(cause)];
}

inline double time_us(const RunResult& result, std::size_t job = 0) {
  return to_us(result.jobs.at(job).time.value());
}

/// Flips a payload bit of the first data frame that any host sends.
Tap corrupt_one_frame(bool& done, bool fix_icrc);

/// Every figure of a run, as text to compare.
std::string all_figures(const RunResult& result);

/// Host 1 sends 10 MB to host 0 through one switch, at 100G with 1 us links. The job is called "f".
inline constexpr const char* kOneFlow = R"(
topology.hosts = 2
[[job]]
name = "f"
pattern = "flows"
)";

}  // namespace sluice::test
