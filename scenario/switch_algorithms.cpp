#include "scenario/switch_algorithms.hpp"

#include <fmt/format.h>

namespace sluice {
namespace {

constexpr Time kLongestHold = 100ms;

std::string talker_in(const SwitchSettings& settings) {
  const auto talker = std::ranges::find_if(settings.algorithms, &ChosenAlgorithm::talks_to_others);
  return talker != settings.algorithms.end() ? talker->name : "";
}

void require_room_for(const ChosenAlgorithm& chosen, const SwitchSettings& settings) {
  if (chosen.traits.longest_hold < Time{} || chosen.traits.longest_hold > kLongestHold)
    throw InputError(fmt::format("the longest_hold of \"{}\" must be from 0 to 100 ms", chosen.name));
  if (const std::string rival = talker_in(settings); chosen.talks_to_others() && !rival.empty())
    throw InputError(fmt::format(R"("{}" and "{}" both have tags or notices, and a switch has room for one)",
                                 rival, chosen.name));
  if ((chosen.traits.sends_notices || chosen.traits.notifies_senders) && settings.buffer.uses_credits())
    throw InputError(
        fmt::format("\"{}\" sends notices, for which a switch has no credit; use PFC", chosen.name));
}

/// By name. Without jobs, the hosts' own are all that is known.
std::map<std::string, std::shared_ptr<const Algorithm>> controllers_in(const Experiment& experiment) {
  std::map<std::string, std::shared_ptr<const Algorithm>> controllers;
  const auto add = [&](const std::vector<std::shared_ptr<const NicProfile>>& nics) {
    for (const auto& nic : nics) {
      if (nic) controllers.try_emplace(nic->settings.cc_name(), nic->algorithm);
    }
  };
  for (const Job& job : experiment.jobs) add(job.nics);
  if (experiment.jobs.empty()) add(experiment.nics);
  return controllers;
}

/// It goes first, and leaves the thresholds and the marking to any algorithm that was chosen for them.
SwitchSettings with_part(SwitchSettings settings, ChosenAlgorithm part) {
  if (part.traits.balances)
    throw InputError(fmt::format(
        "the switch part of \"{}\" balances; register that as an algorithm of its own", part.name));
  require_room_for(part, settings);
  for (const auto trait : {&SwitchTraits::sets_thresholds, &SwitchTraits::marks})
    part.traits.*trait &= !settings.has_algorithm_that(trait);
  settings.algorithms.insert(settings.algorithms.begin(), std::move(part));
  return settings;
}

}  // namespace

void add_controllers_parts(Experiment& experiment, const Section& root) {
  const auto controllers = controllers_in(experiment);
  for (const auto& [name, controller] : controllers) {
    if (controller->switch_part() == nullptr) continue;
    const ChosenAlgorithm part{name,
                               {controller, controller->switch_part()},
                               controller->switch_part()->traits(),
                               telemetry::hash_of_controller(name)};
    for (const auto& [other, rival] : controllers) {
      if (other != name && rival->needs().tags && telemetry::hash_of_controller(other) == part.controller)
        root.fail("nic.cc", fmt::format(R"(switches cannot tell the tags of "{}" and "{}" apart; rename one)",
                                        name, other));
    }
    std::map<std::shared_ptr<const SwitchSettings>, std::shared_ptr<const SwitchSettings>> changed;
    for (const NodeId node : experiment.topology.switch_nodes()) {
      std::shared_ptr<const SwitchSettings>& own = changed[experiment.switches[node]];
      if (!own)
        own = root.placing_errors("nic.cc", [&] {
          return std::make_shared<const SwitchSettings>(with_part(*experiment.switches[node], part));
        });
      experiment.switches[node] = own;
    }
  }
}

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
    section.placing_errors(key.name, [&] { require_room_for(chosen, settings); });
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
