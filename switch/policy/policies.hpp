#pragma once

#include "switch/policy/buffer_policy.hpp"
#include "switch/policy/marking_policy.hpp"
#include "switch/policy/switch_agent.hpp"

namespace sluice {

/// The parts of one switch that can be replaced.
struct SwitchPolicies {
  std::uint64_t hash_salt = 0;
  RandomStream algorithm_draws{0};  ///< for the settings' SwitchAlgorithms, which go before the parts below
  std::unique_ptr<Balancer> balancer;  ///< null for ECMP
  std::unique_ptr<BufferPolicy> buffer;
  std::unique_ptr<MarkingPolicy> marking;
  std::vector<std::unique_ptr<SwitchAgent>> agents;  ///< they are called in this order

  /// Those that the settings ask for. `edges` is how many switches have hosts.
  static SwitchPolicies choose(const SwitchSettings& settings, std::size_t ports, std::size_t edges,
                               const RandomStream& draws);
};

}  // namespace sluice
