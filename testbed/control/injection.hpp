#pragma once

#include <functional>

#include "model/experiment.hpp"
#include "switch/policy/agents/injector.hpp"

namespace sluice {

/// It is to be called for every switch.
using Injection = std::function<void(NodeId node, Injector& injector, Time now)>;

/// The words after `sluice ctl inject`: "stop"; or a fault, a link's ends as in a [[fault]], and any
/// KEY=VALUE. Throws InputError.
Injection parse_injection(const std::vector<std::string>& words, const Experiment& experiment);

}  // namespace sluice
