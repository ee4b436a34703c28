#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/quantity.hpp"
#include "engine/engine.hpp"
#include "testbed/cli/commands.hpp"
#include "testbed/control/protocol.hpp"

namespace sluice {
namespace {

std::vector<std::string> capture_words(const CtlArguments& arguments) {
  const std::vector<std::string>& given = arguments.words;
  if (given.size() < 2 || given[0] != "start" || given[1].empty())
    throw InputError("expected start FILE [LINK...], or stop");
  CaptureSettings settings;
  if (arguments.snap_length.value_or(0) > 0) settings.snap_length = arguments.snap_length.value();
  if (arguments.capture_limit)
    settings.size_limit = parse_option("--capture-limit", kind::Size{kKB, kTiB}, *arguments.capture_limit);
  // The other process has a current folder of its own.
  std::vector<std::string> words{"start", std::filesystem::absolute(given[1]),
                                 std::to_string(settings.snap_length), format_size(settings.size_limit)};
  words.insert(words.end(), given.begin() + 2, given.end());
  if (given.size() == 2) words.emplace_back("all");
  return words;
}

ControlRequest request_for(const CtlArguments& arguments) {
  const std::string action = kind::Name{kControlCommands}.parse({arguments.action});
  const bool takes_words = action == "set" || action == "link" || action == "inject" || action == "capture";
  const bool starts_capture = action == "capture" && arguments.words != std::vector<std::string>{"stop"};
  if (action == "set" && arguments.words.empty())
    throw InputError("expected KEY=VALUE, such as switch.ecn.kmin=100KB");
  if (!takes_words && !arguments.words.empty()) throw InputError(action + " takes no more words");
  if (action != "set" && !arguments.switch_name.empty()) throw InputError("--switch is only for set");
  if (!starts_capture && (arguments.snap_length || arguments.capture_limit))
    throw InputError("--snaplen and --capture-limit are only for capture start");
  return {action, starts_capture ? capture_words(arguments) : arguments.words, arguments.switch_name};
}

}  // namespace

int ctl_command(const CtlArguments& arguments) {
  const ControlRequest request = request_for(arguments);
  if (request.command == "counters" && !arguments.json) {
    for (const PortReading& reading : ask_for_counters(arguments.socket)) {
      fmt::print("{} port {}, to {}\n", reading.node, reading.port, reading.peer);
      for (const auto& [name, value] : reading.counters) fmt::print("  {}: {}\n", name, value);
    }
    return kExitFinished;
  }
  nlohmann::ordered_json answer = ask(arguments.socket, request);
  const std::string text = answer.value("text", "");
  answer.erase("text");
  fmt::print("{}", arguments.json ? answer.dump(2) + "\n" : text);
  return kExitFinished;
}

}  // namespace sluice
