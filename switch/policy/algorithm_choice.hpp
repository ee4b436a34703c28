// The settings that choose a SwitchAlgorithm.
#pragma once

#include "cc/switch_algorithm.hpp"

namespace sluice {

/// Each is a key of [switch], and names the table of its algorithms' settings.
struct AlgorithmKey {
  const char* name;
  const char* usual;         ///< the value that chooses none
  bool SwitchTraits::*part;  ///< null for what has none of the parts
};

inline constexpr std::array<AlgorithmKey, 4> kAlgorithmKeys{
    {{"balance", "ecmp", &SwitchTraits::balances},
     {"buffer_policy", "dynamic", &SwitchTraits::sets_thresholds},
     {"marking", "red", &SwitchTraits::marks},
     {"logic", "none", nullptr}}};

/// The algorithms that the key chooses, in alphabetical order.
std::vector<std::string> algorithms_under(const AlgorithmKey& key);

/// Puts those that balance in the Registry of BalancerKinds, beside the balancers that are compiled into the
/// pipeline. Throws InputError if a plugin has taken the name of something built in.
void list_algorithms_as_balancers();
/// For an algorithm that has been replaced, and may have other traits now.
void review_balancer(const std::string& name);
/// Throws InputError.
void require_free_balancer_name(const std::string& name);

struct ChosenAlgorithm {
  std::string name;
  std::shared_ptr<const SwitchAlgorithm> algorithm;
  SwitchTraits traits;                       ///< without the parts that another algorithm has been chosen for
  std::optional<std::uint8_t> controller{};  ///< if it is a controller's part, the hash of that one's name

  [[nodiscard]] bool talks_to_others() const { return traits.tags || traits.sends_notices; }
};

}  // namespace sluice
