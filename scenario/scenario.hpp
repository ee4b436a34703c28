#pragma once

#include <string>
#include <vector>

#include "model/expectation.hpp"
#include "scenario/resolver.hpp"

namespace sluice {

struct Scenario {
  std::vector<Experiment> experiments;  ///< one for each variant
  std::vector<std::string> warnings;
  std::string resolved;                     ///< a scenario file that spells out every setting of these runs
  std::vector<Expectation> expectations{};  ///< those about these runs
};

/// Each variant is the document, then the variant's keys, then the `assignments` (KEY=VALUE).
/// `only_variants` picks some; empty means all. Everything is checked before this returns. Throws InputError.
Scenario load_scenario(Entry document, const std::vector<std::string>& assignments = {},
                       const std::vector<std::string>& only_variants = {}, const Purpose& purpose = {});

}  // namespace sluice
