// The settings that can change while a fabric runs.
#pragma once

#include "model/experiment.hpp"
#include "scenario/section.hpp"

namespace sluice {

struct NewSwitchSettings {
  NodeId node;
  std::shared_ptr<SwitchSettings> settings;
  BufferPlan plan{};
};

/// What `section`, a [switch] table, makes of each of these switches. `current` is by node. Throws
/// InputError.
std::vector<NewSwitchSettings> read_switch_changes(
    const Section& section, const std::vector<NodeId>& switches,
    std::span<const std::shared_ptr<const SwitchSettings>> current, const Experiment& experiment);

}  // namespace sluice
