#pragma once

#include <cstdint>
#include <string>

#include "tests/support/random_scenario.hpp"

namespace sluice::test {

struct EverydayScenario {
  std::string toml;
  bool has_faults;        ///< an event or a lossy link
  std::string event;      ///< one more [[event]], which lacks its `at`
  std::string bystander;  ///< one more [[job]], between two neighbours that no other job uses
};

/// As users write them: it says what to compare, and leaves thresholds and timers to their defaults.
EverydayScenario everyday_scenario(std::uint64_t seed, Operations operations = Operations::kWrite);

}  // namespace sluice::test
