#pragma once

#include <functional>
#include <map>

#include "core/settings.hpp"

namespace sluice {

/// Throws InputError unless a run could have a figure of that name.
using FigureCheck = std::function<void(const std::string& name)>;

/// One [[expect]] of a scenario.
struct Expectation {
  std::optional<std::string> claim;
  std::optional<std::string> variant;
  std::string figure;
  std::optional<std::string> per_variant;
  std::optional<std::string> per_figure;
  std::optional<std::string> equals;
  std::optional<double> at_least;
  std::optional<double> at_most;

  void declare(Settings& settings);
  /// Whether it is about these runs, which may be only some of the scenario's. `runs` is by variant. Throws
  /// SettingError.
  [[nodiscard]] bool fits(const std::map<std::string, FigureCheck>& runs,
                          const std::vector<std::string>& all_variants) const;

 private:
  void require_sound_bounds() const;
};

}  // namespace sluice
