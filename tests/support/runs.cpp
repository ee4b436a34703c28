#include "tests/support/runs.hpp"

#include <stdexcept>

#include "analysis/report/csv_tables.hpp"
#include "analysis/report/summary_json.hpp"
#include "testbed/load.hpp"
#include "wire/icrc.hpp"

namespace sluice::test {

Experiment experiment_of(const std::string& toml, const std::vector<std::string>& assignments) {
  return load(parse_document(toml, "test.toml"), assignments).experiments.front();
}

RunResult run(const std::string& toml, const std::vector<std::string>& assignments,
              const VirtualOptions& options) {
  return run_once(experiment_of(toml, assignments), options);
}

RunRecord record_of(const Experiment& experiment, const VirtualOptions& options, const Recording& recording) {
  Observer nobody;
  return VirtualEngine(options).run(experiment, recording, nobody);
}

RunResult run_once(const Experiment& experiment, const VirtualOptions& options) {
  return analyse(experiment, record_of(experiment, options));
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
