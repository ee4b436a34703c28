#pragma once

#include <filesystem>
#include <stdexcept>

#include "core/error.hpp"
#include "scenario/scenario.hpp"

namespace sluice::fuzz {

template <class Action>
void unless_refused(Action action) {
  try {
    action();
  } catch (const InputError&) {
    return;
  }
}

inline void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::logic_error(otherwise);
}

/// As on a machine with so little memory that only small fabrics fit, since those are quick.
Scenario load_small(std::string_view toml, const std::vector<std::string>& assignments = {});
/// For its first few milliseconds or thousand frames, and then through all that writes results.
void run_briefly(const Experiment& experiment);

/// A folder of this process's own, which goes at the exit.
const std::filesystem::path& scratch_folder();
std::string scratch_file(const std::string& name, std::string_view content);

}  // namespace sluice::fuzz
