#include "switch/policy/policies.hpp"

namespace sluice {

SwitchPolicies SwitchPolicies::choose(const SwitchSettings& settings, std::size_t ports, std::size_t edges,
                                      const RandomStream& draws) {
  SwitchPolicies policies;
  RandomStream for_balance = draws.fork("balance");
  policies.hash_salt = for_balance.next();
  if (settings.balance->make != nullptr)
    policies.balancer = settings.balance->make({settings, edges, policies.hash_salt, for_balance});
  policies.buffer = std::make_unique<DynamicThreshold>();
  policies.marking = make_red(ports, draws.fork("ecn"));
  policies.algorithm_draws = draws.fork("algorithms");
  if (settings.watchdog.action != WatchdogSettings::Action::kOff)
    policies.agents.push_back(make_watchdog(settings, ports));
  return policies;
}

}  // namespace sluice
