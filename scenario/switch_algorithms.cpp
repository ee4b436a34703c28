#include "scenario/switch_algorithms.hpp"

#include <fmt/format.h>

namespace sluice {
namespace {

constexpr Time kLongestHold = 100ms;

std::string talker_in(const SwitchSettings& settings) {
  const auto talker = std::ranges::find_if(settings.algorithms, &ChosenAlgorithm::talks_to_others);
  return talker != settings.algorithms.end() ? talker->name : "";
}

}  // namespace

SwitchAlgorithms::SwitchAlgorithms(const Section& root) {
  for (const AlgorithmKey& key : kAlgorithmKeys) {
    const std::vector<std::string> names = algorithms_under(key);
    root.child(key.name).read({}, names);
    for (const std::string& name : names) {
      const auto& algorithm = by_path_[fmt::format("{}.{}", key.name, name)] = make_switch_algorithm(name);
      root.child(key.name).child(name).read_into(*algorithm);
    }
  }
}

void SwitchAlgorithms::choose(SwitchSettings& settings, const Section& section) {
  const std::array<std::string, kAlgorithmKeys.size()> names{settings.balance.name(), settings.buffer_policy,
                                                             settings.marking, settings.logic};
  settings.algorithms.clear();
  for (std::size_t index = 0; index < names.size(); ++index) {
    const AlgorithmKey& key = kAlgorithmKeys[index];
    const auto found = by_path_.find(fmt::format("{}.{}", key.name, names[index]));
    if (found == by_path_.end()) continue;
    const ChosenAlgorithm chosen{names[index], found->second, found->second->traits()};
    if (chosen.traits.longest_hold < Time{} || chosen.traits.longest_hold > kLongestHold)
      section.fail(key.name, fmt::format("the longest_hold of \"{}\" must be from 0 to 100 ms", chosen.name));
    if (const std::string rival = talker_in(settings); chosen.talks_to_others() && !rival.empty())
      section.fail(key.name,
                   fmt::format(R"("{}" and "{}" both have tags or notices, and a switch has room for one)",
                               rival, chosen.name));
    if (chosen.traits.sends_notices && settings.buffer.uses_credits())
      section.fail(key.name, fmt::format("\"{}\" sends notices, for which a switch has no credit; use PFC",
                                         chosen.name));
    for (ChosenAlgorithm& before : settings.algorithms) {
      for (const auto part : {&SwitchTraits::sets_thresholds, &SwitchTraits::marks})
        before.traits.*part &= !(chosen.traits.*part);
    }
    settings.algorithms.push_back(chosen);
    Settings declared;
    found->second->declare(declared);
    chosen_tables_[found->first] = current_values(declared);
  }
}

void SwitchAlgorithms::check(const Experiment& experiment, const Section& root) {
  const Topology& topology = experiment.topology;
  const NodeId first = topology.host_count();
  for (const NodeId node : topology.switch_nodes()) {
    const std::string usual = talker_in(*experiment.switches[first]);
    const std::string own = talker_in(*experiment.switches[node]);
    if (own == usual) continue;
    root.fail("node",
              fmt::format("\"{}\" has tags or notices, so every switch must run it, and {} does not",
                          usual.empty() ? own : usual, topology.name_of(usual.empty() ? first : node)));
  }
}

}  // namespace sluice
