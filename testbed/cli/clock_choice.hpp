#pragma once

#include "engine/packet/mpi_peers.hpp"
#include "testbed/cli/scenario_command.hpp"

namespace sluice {

/// The engine for whole fabrics that the command line asks for.
class ClockChoice {
 public:
  /// It only checks the arguments. Throws InputError.
  explicit ClockChoice(const RunArguments& arguments, MpiPlace place = {});

  /// Starts EAL and MPI, once the input is checked. Every process must have read the same `scenario`. Throws
  /// InputError or RunError.
  Engine& start(const std::string& scenario = "");

  [[nodiscard]] bool is_first() const { return place_.rank == 0; }
  [[nodiscard]] Trying trying() const { return trying_; }

 private:
  void join_peers(const std::string& scenario);

  std::optional<double> dilation_;  // nothing for the virtual clock
  std::size_t cores_;
  MpiPlace place_;
  Trying trying_ = Trying::kIfShort;
  std::unique_ptr<Peers> peers_;
  std::unique_ptr<Engine> engine_;
};

/// Runs each variant, and returns the exit status.
int run_and_report(ScenarioCommand& command, ClockChoice& clock);

}  // namespace sluice
