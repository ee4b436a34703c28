#include "switch/policy/algorithm_choice.hpp"

#include <fmt/format.h>

#include <mutex>

#include "core/error.hpp"
#include "switch/policy/balancer.hpp"

namespace sluice {
namespace {

const AlgorithmKey& key_of(const SwitchTraits& traits) {
  return *std::ranges::find_if(
      kAlgorithmKeys, [&](const AlgorithmKey& key) { return key.part == nullptr || traits.*key.part; });
}

}  // namespace

std::vector<std::string> algorithms_under(const AlgorithmKey& key) {
  std::vector<std::string> names = switch_algorithm_names();
  std::erase_if(
      names, [&](const std::string& name) { return &key_of(make_switch_algorithm(name)->traits()) != &key; });
  return names;
}

void list_algorithms_as_balancers() {
  static std::mutex lock;
  static std::map<std::string, std::string> summaries;  // of those that it has seen
  const std::scoped_lock guard(lock);
  for (const std::string& name : switch_algorithm_names()) {
    if (summaries.contains(name)) continue;
    const std::unique_ptr<SwitchAlgorithm> algorithm = make_switch_algorithm(name);
    const SwitchTraits traits = algorithm->traits();
    if (traits.balances ? Registry<BalancerKind>::find(name) != nullptr
                        : same_name(name, key_of(traits).usual))
      throw InputError(fmt::format("--plugin: there is already an algorithm called \"{}\"", name));
    const std::string& summary = summaries[name] = fmt::format("see balance.{}.", name);
    if (!traits.balances) continue;
    Registry<BalancerKind>::add(name, {.summary = summary.c_str(),
                                       .sprays = traits.sprays,
                                       .moves_flowlets = traits.moves_flowlets,
                                       .avoids_queues = traits.avoids_queues});
  }
}

void review_balancer(const std::string& name) {
  list_algorithms_as_balancers();
  Registry<BalancerKind>::change(name).sprays = make_switch_algorithm(name)->traits().sprays;
}

void require_free_balancer_name(const std::string& name) {
  if (Registry<BalancerKind>::find(name) != nullptr)
    throw InputError(fmt::format("there is already an algorithm called \"{}\"", name));
}

}  // namespace sluice
