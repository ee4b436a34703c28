#pragma once

#include <cstdint>
#include <string>

namespace sluice::test {

/// Of the jobs in a scenario that is drawn.
enum class Operations { kWrite, kAny };

struct RandomScenario {
  std::string toml;
  bool is_lossless;  ///< every job is under PFC, and no link loses anything
};

/// A small scenario that can finish, with its topology, rates, settings, events and jobs all drawn from
/// `seed`.
RandomScenario random_scenario(std::uint64_t seed, Operations operations = Operations::kWrite);

/// How many to try: SLUICE_PROPERTY_SEEDS, or 150.
std::uint64_t property_seeds();

}  // namespace sluice::test
