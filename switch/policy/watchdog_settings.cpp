#include "switch/policy/watchdog_settings.hpp"

#include "core/setting_kinds.hpp"

namespace sluice {

void WatchdogSettings::declare(Settings& settings) {
  const kind::Duration range{8us, 60s};
  const auto is_on = [this] { return action != Action::kOff; };
  settings.add(
      "watchdog.action", action, kind::Choice<Action>{"off", "drop", "forward", "alert"},
      "What to do about a lossless queue that stays paused: drop that priority to and from the port, "
      "ignore its pauses, or only report it.");
  settings
      .add("watchdog.detect", detect, range,
           "For how long the queue must have been paused with frames in it.")
      .only_if("the watchdog is on", is_on);
  settings.add("watchdog.restore", restore, range, "The action ends when no pause has come for this long.")
      .only_if("the watchdog is on", is_on);
}

}  // namespace sluice
