#include <spdlog/spdlog.h>

#include "testbed/cli/clock_choice.hpp"

namespace sluice {

int run_command(RunArguments arguments) {
  const MpiPlace place = MpiPlace::from_environment();
  if (place.rank > 0) spdlog::set_level(spdlog::level::err);
  ClockChoice clock(arguments, place);
  arguments.writes_files = clock.is_first();
  arguments.processes = place.size;
  ScenarioCommand command(arguments);
  return run_and_report(command, clock);
}

}  // namespace sluice
