#pragma once

#include "engine/packet/parallel_loop.hpp"
#include "engine/packet/virtual_engine.hpp"

namespace sluice {

/// Takes a fabric to the end of its run, at once or in steps. Steps change no result.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps cache lines apart
class VirtualClock {
 public:
  VirtualClock(Fabric& fabric, const VirtualOptions& options, Engine& engine, Observer& observer);

  /// Nothing if the run goes on. Once there is an outcome, it must not be called again.
  std::optional<Outcome> run_until(Time end);
  [[nodiscard]] Time now() const { return now_; }

  /// After nodes were changed from outside.
  void wake_all() { loop_.wake_all(now_); }

 private:
  std::optional<Outcome> judge();
  void drain();

  Fabric& fabric_;
  Engine& engine_;
  Observer& observer_;
  ParallelLoop loop_;
  RunMonitor monitor_;
  ProgressSnapshot snapshot_;
  Time now_{};
  Time judge_at_{};
};

}  // namespace sluice
