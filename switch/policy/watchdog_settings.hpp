#pragma once

#include "core/settings.hpp"
#include "core/units.hpp"

namespace sluice {

struct WatchdogSettings {
  enum class Action { kOff, kDrop, kForward, kAlert };

  Action action = Action::kOff;
  Time detect = 200ms;
  Time restore = 200ms;

  void declare(Settings& settings);
  /// It gets a stuck queue moving.
  [[nodiscard]] bool acts() const { return action == Action::kDrop || action == Action::kForward; }
};

}  // namespace sluice
