// Runs of this program in fresh processes, several at a time.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "analysis/figures.hpp"

namespace sluice {

/// What all the runs of a search have in common.
struct SearchBase {
  std::string program;  ///< the path of `sluice`
  std::string scenario;
  std::vector<std::string> assignments;
  std::vector<std::string> variants;
  std::vector<std::string> plugins;
  std::size_t jobs = 1;  ///< runs at a time
  std::function<bool()> must_stop;

  /// Its assignments, and then `more`.
  [[nodiscard]] std::vector<std::string> with(const std::vector<std::string>& more) const;
};

struct ChildResult {
  std::string summary;        ///< as --json prints it
  std::vector<Figures> runs;  ///< empty if it left none
  std::string error;          ///< why not
};

struct ChildRuns {
  std::size_t count;
  std::function<std::vector<std::string>(std::size_t index)> assignments_of;
  std::function<void(std::size_t index, const ChildResult&)> on_end;
  std::chrono::seconds longest{};  ///< of one run on the wall clock; 0 for no limit
};

/// When it must stop, it ends the runs under way, and tells nothing of them. Throws RunError.
void run_children(const SearchBase& base, const ChildRuns& runs);

}  // namespace sluice
