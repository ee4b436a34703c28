#pragma once

#include <spdlog/spdlog.h>

#include "testbed/cli/interrupts.hpp"
#include "testbed/cli/progress_line.hpp"

namespace sluice {

/// Tells of a run on standard error, and ends it on Ctrl-C.
class TerminalObserver final : public Observer {
 public:
  /// Only on the virtual clock can it tell beforehand how long a run will take.
  explicit TerminalObserver(bool shows_progress = true, bool is_virtual = false)
      : shows_progress_(shows_progress), is_virtual_(is_virtual) {}

  void on_start(const Experiment& experiment) override {
    if (shows_progress_) line_.emplace(experiment, is_virtual_);
  }
  void on_progress(const Progress& progress) override {
    if (line_) line_->update(progress);
  }
  void on_end() override { line_.reset(); }

  void inform(const std::string& text) override { spdlog::info("{}", text); }
  void warn(const std::string& text) override { spdlog::warn("{}", text); }
  bool wants_to_stop() override { return was_interrupted(); }

 private:
  bool shows_progress_;
  bool is_virtual_;
  std::optional<ProgressLine> line_;
};

}  // namespace sluice
