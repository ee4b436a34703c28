#include <fmt/format.h>

#include "testbed/cli/commands.hpp"
#include "testbed/control/protocol.hpp"

namespace sluice {

int ctl_command(const CtlArguments& arguments) {
  const std::string action = kind::Name{{"set", "link", "counters"}}.parse({arguments.action});
  if (action == "set" && arguments.words.empty())
    throw InputError("expected KEY=VALUE, such as switch.ecn.kmin=100KB");
  const std::vector<PortReading> readings =
      ask(arguments.socket, {action, arguments.words, arguments.switch_name});
  for (const PortReading& reading : readings) {
    fmt::print("{} port {}, to {}\n", reading.node, reading.port, reading.peer);
    for (const auto& [name, value] : reading.counters) fmt::print("  {}: {}\n", name, value);
  }
  return kExitFinished;
}

}  // namespace sluice
