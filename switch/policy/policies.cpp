#include "switch/policy/policies.hpp"

namespace sluice {

SwitchPolicies SwitchPolicies::choose(const SwitchSettings& settings, std::size_t ports, std::size_t edges,
                                      const RandomStream& draws) {
  SwitchPolicies policies;
  RandomStream for_balance = draws.fork("balance");
  policies.hash_salt = for_balance.next();
  if (!settings.balance->follows_hash)
    policies.balancer = settings.balance->make({settings, edges, policies.hash_salt, for_balance});
  policies.buffer = std::make_unique<DynamicThreshold>();
  policies.marking = make_red(ports, draws.fork("ecn"));
  if (settings.watchdog.action != WatchdogSettings::Action::kOff)
    policies.agents.push_back(make_watchdog(settings, ports));
  return policies;
}

}  // namespace sluice
