#pragma once

#include "engine/live/ports/port_engine.hpp"
#include "testbed/control/port_reading.hpp"

namespace sluice {

/// Reads a running fabric's counters. Clearing them only notes where they stand, so the run's results keep
/// all of it.
class CounterReader {
 public:
  explicit CounterReader(RunningFabric running) : running_(std::move(running)) {}

  /// From the start of the run, apart from the watermarks. Any thread may call this.
  [[nodiscard]] std::vector<PortReading> totals() const { return read(false); }

  // These are for one thread.
  [[nodiscard]] std::vector<PortReading> since_clear() const;
  void clear();

 private:
  [[nodiscard]] std::vector<PortReading> read(bool clears_watermarks) const;

  RunningFabric running_;
  std::vector<PortReading> at_clear_;  // empty before the first
};

}  // namespace sluice
