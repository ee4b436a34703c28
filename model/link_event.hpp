#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/settings.hpp"
#include "model/topology.hpp"
#include "switch/policy/fault_rule.hpp"
#include "wire/port/link_change.hpp"

namespace sluice {

/// It changes both directions of the link. Frames that have begun to leave still arrive.
struct LinkEvent {
  Time at;
  LinkId link;
  LinkChange change;
  Time cause_at{};  ///< when the spell began that this starts or ends
};

/// One occurrence of an [[event]] on one link.
struct LinkInterval {
  Time from;
  Time until;  ///< kNever if it has no duration
  LinkId link;
  LinkChange change;
};

/// The changes, in time order, that let each spell last its own time. Of those under way on a link, the one
/// that began last holds; with none, the link is as the topology has it.
std::vector<LinkEvent> compose(std::vector<LinkInterval> spells, const Topology& topology);

/// One [[event]] of a scenario.
struct EventSettings {
  enum class State { kDown, kUp };

  Time at{};
  std::optional<std::vector<std::string>> link;
  std::optional<PortId> plane;
  std::optional<std::string> storm;
  std::optional<State> state;
  std::optional<Rate> rate;
  std::optional<double> loss;
  std::optional<Time> duration;
  std::optional<Time> period;
  int count = 1;

  void declare(Settings& settings);
  /// Throws SettingError, or an InputError that is about `link`.
  [[nodiscard]] std::vector<LinkInterval> resolve(const Topology& topology) const;

 private:
  [[nodiscard]] std::vector<LinkId> links_in(const Topology& topology) const;
};

/// One [[fault]] of a scenario.
struct FaultSettings {
  std::vector<std::string> link;
  FaultRule rule;

  void declare(Settings& settings);
  /// The switch that carries it out, and its rule. Throws InputError, which is about `link`.
  [[nodiscard]] std::pair<NodeId, FaultRule> resolve(const Topology& topology) const;
};

}  // namespace sluice
