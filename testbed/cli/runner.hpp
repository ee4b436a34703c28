#pragma once

#include "engine/packet/mpi_peers.hpp"
#include "testbed/advice_trials.hpp"
#include "testbed/cli/scenario_command.hpp"

namespace sluice {

/// Runs whole fabrics on the clock that the command line chose. Of several processes, only the first gets
/// figures.
class FabricRunner {
 public:
  /// Throws InputError.
  explicit FabricRunner(const RunArguments& arguments, MpiPlace place = {});

  /// Starts EAL and MPI, once the input is checked. Throws InputError or RunError.
  void start();
  /// Throws InputError unless every process has read the same. All must ask together.
  void require_same(const std::string& scenario) const;
  /// Whether any process was interrupted. All must ask together.
  [[nodiscard]] bool must_stop() const;
  [[nodiscard]] bool is_first() const { return place_.rank == 0; }
  /// It reports its progress, and heeds was_interrupted().
  [[nodiscard]] RunResult run(const Experiment& experiment, FabricOptions options = {}) const;
  [[nodiscard]] Trying trying() const { return trying_; }
  /// In this process alone. Nothing once the user has interrupted.
  [[nodiscard]] std::optional<RunResult> run_trial(const Experiment& experiment) const;
  [[nodiscard]] bool is_live() const { return dilation_.has_value(); }

 private:
  std::optional<double> dilation_;  // nothing for the virtual clock
  std::vector<unsigned> cpus_;
  std::size_t cores_;
  MpiPlace place_;
  Trying trying_ = Trying::kIfShort;
  std::unique_ptr<Peers> peers_;
};

/// Runs each variant, and returns the exit status.
int run_and_report(ScenarioCommand& command, FabricRunner& runner);

}  // namespace sluice
