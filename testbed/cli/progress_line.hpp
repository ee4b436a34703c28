#pragma once

#include <chrono>
#include <string>

#include "engine/engine.hpp"

namespace sluice {

/// Reports a long run's size and then its progress on standard error, and is silent about a short one.
class ProgressLine {
 public:
  ProgressLine(const Experiment& experiment, bool is_virtual);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void update(const Progress& progress);

 private:
  using Clock = std::chrono::steady_clock;

  std::string variant_;
  Bytes total_bytes_ = 0;
  bool is_terminal_;
  bool is_showing_ = false;
  Clock::time_point started_ = Clock::now();
  Clock::time_point next_report_ = started_ + 2s;
};

}  // namespace sluice
