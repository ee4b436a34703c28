#pragma once

#include "testbed/cli/scenario_command.hpp"

namespace sluice {

/// Runs whole fabrics in this process, on the clock that the command line chose.
class FabricRunner {
 public:
  /// Throws InputError.
  explicit FabricRunner(const ClockArguments& arguments);

  /// Starts EAL, once the input is checked.
  void start() const;
  /// It reports its progress, and heeds was_interrupted().
  [[nodiscard]] RunResult run(const Experiment& experiment, FabricOptions options = {}) const;
  [[nodiscard]] bool is_live() const { return dilation_.has_value(); }

 private:
  std::optional<double> dilation_;  // nothing for the virtual clock
  std::vector<unsigned> cpus_;
};

/// Runs each variant, and returns the exit status.
int run_and_report(ScenarioCommand& command, const FabricRunner& runner);

}  // namespace sluice
