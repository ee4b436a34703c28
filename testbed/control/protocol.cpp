#include "testbed/control/protocol.hpp"

#include <fmt/format.h>

#include <map>

#include "core/shallow_json.hpp"
#include "testbed/control/control_socket.hpp"

namespace sluice {

using ControlJson = nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ControlRequest, command, words, switch_name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PortReading, node, port, peer, counters)

namespace {

std::string as_line(const ControlJson& json) {
  return json.dump(-1, ' ', false, ControlJson::error_handler_t::replace) + "\n";
}

std::filesystem::path find_running_process() {
  std::vector<std::string> all;
  std::vector<std::string> switches;
  for (const auto& entry : std::filesystem::directory_iterator(socket_folder())) {
    if (!ControlStream(entry.path())) continue;
    all.push_back(entry.path());
    if (entry.path().filename().string().starts_with("switch")) switches.push_back(entry.path());
  }
  if (switches.size() == 1) return switches.front();
  if (all.size() == 1) return all.front();
  if (all.empty()) throw InputError("no `sluice switch` or `sluice gen` of yours is running");
  throw InputError(fmt::format("several are running; pick one with --socket: {}", fmt::join(all, ", ")));
}

std::string label(const std::string& text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '\\' || letter == '"' || letter == '\n') escaped += '\\';
    escaped += letter == '\n' ? 'n' : letter;
  }
  return escaped;
}

}  // namespace

std::string answer_request(const std::string& line, Controls& controls) {
  try {
    const auto request = parse_shallow_json(line).get<ControlRequest>();
    std::vector<PortReading> readings;
    if (request.command == "counters") {
      readings = controls.read();
    } else if (request.command == "set") {
      controls.set(request.words, request.switch_name);
    } else if (request.command == "link") {
      controls.change_link(request.words);
    } else {
      throw InputError("the commands are counters, set and link");
    }
    return as_line({{"ports", readings}});
  } catch (const std::exception& error) {
    return as_line({{"error", error.what()}});
  }
}

std::vector<PortReading> ask(const std::optional<std::string>& socket_path, const ControlRequest& request) {
  const std::filesystem::path path =
      socket_path ? std::filesystem::path(*socket_path) : find_running_process();
  ControlStream stream(path);
  if (!stream) throw InputError(fmt::format("nothing answers at {}", path.string()));
  stream << as_line(request) << std::flush;
  const ControlJson answer = ControlJson::parse(stream, nullptr, false);
  if (answer.contains("error")) throw InputError(answer["error"].get<std::string>());
  if (!answer.contains("ports")) throw RunError(fmt::format("{} gave no answer", path.string()));
  return answer["ports"].get<std::vector<PortReading>>();
}

std::string prometheus_text(const std::vector<PortReading>& readings) {
  std::map<std::string, std::string> samples_by_name;
  for (const PortReading& reading : readings) {
    for (const auto& [name, value] : reading.counters) {
      samples_by_name[name] += fmt::format("sluice_{}{{node=\"{}\",port=\"{}\",peer=\"{}\"}} {}\n", name,
                                           label(reading.node), reading.port, label(reading.peer), value);
    }
  }
  std::string text;
  for (const auto& [name, samples] : samples_by_name) {
    text += fmt::format("# TYPE sluice_{} {}\n{}", name, PortReading::is_gauge(name) ? "gauge" : "counter",
                        samples);
  }
  return text;
}

}  // namespace sluice
