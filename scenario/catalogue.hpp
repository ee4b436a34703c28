// Every setting that a scenario can hold, gathered from the declarations.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cc/component.hpp"
#include "core/settings.hpp"

namespace sluice {

/// The keys above all tables.
struct TopLevelSettings {
  static constexpr int kFormat = 1;

  int format = kFormat;
  std::int64_t seed = 1;
  std::optional<std::string> preset;

  void declare(Settings& settings);
};

struct CatalogueRow {
  std::string key;
  std::string initial;  ///< the default as it would be written; empty if there is none
  std::string accepts;
  std::string help;
};

struct CatalogueSection {
  std::string heading;
  std::vector<CatalogueRow> rows;
  // For an algorithm.
  std::string summary{};
  std::vector<Variable> variables{};
};

std::vector<CatalogueSection> catalogue();

}  // namespace sluice
