#include "tests/support/runs.hpp"

#include <stdexcept>

#include "analysis/report/csv_tables.hpp"
#include "analysis/report/summary_json.hpp"
#include "scenario/scenario.hpp"
#include "wire/icrc.hpp"

namespace sluice::test {

Experiment experiment_of(const std::string& toml, const std::vector<std::string>& assignments) {
  return load_scenario(parse_document(toml, "test.toml"), assignments).experiments.front();
}

RunResult run(const std::string& toml, const std::vector<std::string>& assignments,
              const VirtualClockOptions& options) {
  return run(experiment_of(toml, assignments), options);
}

RunResult run(const Experiment& experiment, const VirtualClockOptions& options) {
  Fabric fabric(experiment);
  return measure(fabric, run_on_virtual_clock(fabric, options));
}

const PortResult& port_between(const RunResult& result, const std::string& node, const std::string& peer) {
  for (const PortResult& port : result.ports) {
    if (port.node == node && port.peer == peer) return port;
  }
  throw std::out_of_range("no port from " + node + " to " + peer);
}

Tap corrupt_one_frame(bool& done, bool fix_icrc) {
  return [&done, fix_icrc](LinkEnd /*from*/, Time /*at*/, const Frame& frame) {
    if (std::exchange(done, true)) return true;
    frame.data()[200] ^= 1U;
    if (fix_icrc) write_icrc(frame.stored(), parse_layout(frame.stored()));
    return true;
  };
}

std::string all_figures(const RunResult& result) {
  const std::span runs(&result, 1);
  return summary_json(runs, {}) + flows_csv(runs) + ports_csv(runs) + hosts_csv(runs);
}

}  // namespace sluice::test
