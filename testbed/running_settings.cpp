#include "testbed/running_settings.hpp"

#include <fmt/format.h>

namespace sluice {
namespace {

/// The rest decide how the buffer is divided, or where frames that are already queued belong.
void require_changeable(const Section& section) {
  const std::vector<std::string> changeable{"strict",      "weights",    "alpha",
                                            "lossy_alpha", "xon_offset", "pause_quanta"};
  for (const auto& assignment : section.assignments()) {
    const std::string& key = assignment.first;
    if (key.starts_with("ecn.") || std::ranges::count(changeable, key) > 0) continue;
    section.fail(key, fmt::format("this cannot change while running; switch.ecn.*, switch.{} can",
                                  fmt::join(changeable, ", switch.")));
  }
}

}  // namespace

std::vector<NewSwitchSettings> read_switch_changes(
    const Section& section, const std::vector<NodeId>& switches,
    std::span<const std::shared_ptr<const SwitchSettings>> current, const Experiment& experiment) {
  std::vector<NewSwitchSettings> changes;
  for (const NodeId node : switches) {
    if (experiment.topology.is_host(node))
      throw InputError(experiment.topology.name_of(node) + " is not a switch");
    NewSwitchSettings& change =
        changes.emplace_back(NewSwitchSettings{node, std::make_shared<SwitchSettings>(*current[node])});
    section.read_into(*change.settings);
    require_changeable(section);
    change.plan = section.placing_errors("", [&] { return experiment.checked_plan(node, *change.settings); });
  }
  return changes;
}

}  // namespace sluice
