#pragma once

#include "engine/engine.hpp"

namespace sluice {

/// Runs a whole fabric by the wall clock: the hosts on one lcore, and the switches on another.
class LiveEngine final : public Engine {
 public:
  /// `dilation` is the wall-clock time for each unit of fabric time. It starts EAL if that is not running.
  /// Throws InputError or RunError.
  explicit LiveEngine(double dilation);

  /// Throws InputError if this process has too few CPUs.
  static std::vector<unsigned> choose_cpus();

  RunRecord run(const Experiment& experiment, const Recording& recording, Observer& observer) override;

 private:
  double dilation_;
};

}  // namespace sluice
