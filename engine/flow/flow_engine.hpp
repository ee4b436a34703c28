#pragma once

#include "engine/engine.hpp"

namespace sluice {

/// Runs a whole fabric with rates in place of packets. docs/flow-engine.md says how, and how well. What it
/// would get wrong by multiples ends as Status::kRefused, with no figures.
class FlowEngine final : public Engine {
 public:
  RunRecord run(const Experiment& experiment, const Recording& recording, Observer& observer) override;
};

}  // namespace sluice
