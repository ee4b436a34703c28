#include "testbed/control/protocol.hpp"

#include <fmt/format.h>

#include <map>

#include "core/shallow_json.hpp"
#include "testbed/control/control_socket.hpp"
#include "testbed/control/controls.hpp"
#include "wire/format/lldp_text.hpp"

namespace sluice {

using ControlJson = nlohmann::ordered_json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ControlRequest, command, words, switch_name)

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

ControlJson counters_answer(const std::vector<PortReading>& readings) {
  ControlJson ports = ControlJson::array();
  for (const PortReading& each : readings)
    ports.push_back({{"node", each.node},
                     {"port", each.port},
                     {"peer", each.peer},
                     {"counters", ControlJson::object_t(each.counters.begin(), each.counters.end())}});
  return {{"ports", ports}};
}

ControlJson lldp_answer(const std::vector<PortNeighbours>& ports) {
  ControlJson neighbours = ControlJson::array();
  std::string text;
  for (const PortNeighbours& port : ports) {
    const std::string place = fmt::format("{} port {}, to {}", port.node, port.port, port.peer);
    if (port.neighbours.empty()) text += place + ": no neighbour\n";
    for (const LldpNeighbour& each : port.neighbours) {
      ControlJson json{{"node", port.node}, {"port", port.port}, {"peer", port.peer}};
      json.update(lldp_json(each.said));
      json["mismatches"] = each.mismatches;
      neighbours.push_back(std::move(json));
      text += fmt::format("{}: {}\n{}", place, describe_sender(each.said), lldp_details(each.said));
      for (const std::string& mismatch : each.mismatches)
        text += fmt::format("  mismatch: it {}\n", mismatch);
    }
  }
  return {{"lldp", neighbours}, {"text", text}};
}

ControlJson neighbours_answer(const std::vector<IpNeighbour>& all) {
  ControlJson neighbours = ControlJson::array();
  std::string text;
  for (const IpNeighbour& each : all) {
    neighbours.push_back({{"node", each.node},
                          {"address", each.address},
                          {"mac", each.mac},
                          {"peer", each.peer},
                          {"age_s", each.age_s}});
    text += fmt::format("{}: {} is {}, behind {}, as of {} s ago\n", each.node, each.address, each.mac,
                        each.peer, each.age_s);
  }
  return {{"neighbours", neighbours}, {"text", text}};
}

ControlJson capture_answer(const std::vector<std::string>& words, RunningCapture& capture) {
  if (words == std::vector<std::string>{"stop"}) {
    const RunningCapture::Result result = capture.stop();
    return {{"capture",
             {{"file", result.file},
              {"frames", result.frames},
              {"missed", result.missed},
              {"over_limit", result.over_limit}}},
            {"text", result.text() + "\n"}};
  }
  if (words.size() < 5 || words[0] != "start") throw InputError("expected start FILE [LINK...], or stop");
  capture.start({.links = {words.begin() + 4, words.end()},
                 .snap_length = kind::Integer{1, 262144}.parse({words[2]}),
                 .size_limit = kind::Size{kKB, kTiB}.parse({words[3]}),
                 .file = words[1]});
  return {{"text", ""}};
}

ControlJson answer_to(const ControlRequest& request, Controls& controls) {
  const std::string command = kind::Name{kControlCommands}.parse({request.command});
  if (command == "counters") return counters_answer(controls.counters().since_clear());
  if (command == "lldp") return lldp_answer(controls.lldp_neighbours());
  if (command == "neighbours") return neighbours_answer(controls.ip_neighbours());
  if (command == "capture") return capture_answer(request.words, controls.capture());
  if (command == "clear") controls.clear_counters();
  if (command == "set") controls.set(request.words, request.switch_name);
  if (command == "link") controls.change_link(request.words);
  if (command == "inject") controls.inject(request.words);
  return {{"text", ""}};
}

}  // namespace

std::string answer_request(const std::string& line, Controls& controls) {
  try {
    return as_line(answer_to(parse_shallow_json(line).get<ControlRequest>(), controls));
  } catch (const RunError& error) {
    return as_line({{"error", error.what()}, {"has_failed", true}});
  } catch (const std::exception& error) {
    return as_line({{"error", error.what()}});
  }
}

ControlJson ask(const std::optional<std::string>& socket_path, const ControlRequest& request) {
  const std::filesystem::path path =
      socket_path ? std::filesystem::path(*socket_path) : find_running_process();
  ControlStream stream(path);
  if (!stream) throw InputError(fmt::format("nothing answers at {}", path.string()));
  stream << as_line(nlohmann::json(request)) << std::flush;
  ControlJson answer = ControlJson::parse(stream, nullptr, false);
  if (answer.contains("has_failed")) throw RunError(answer["error"].get<std::string>());
  if (answer.contains("error")) throw InputError(answer["error"].get<std::string>());
  if (!answer.is_object()) throw RunError(fmt::format("{} gave no answer", path.string()));
  return answer;
}

std::vector<PortReading> ask_for_counters(const std::optional<std::string>& socket_path) {
  const ControlJson answer = ask(socket_path, {"counters"});
  std::vector<PortReading> readings;
  for (const ControlJson& port : answer.at("ports")) {
    PortReading& reading =
        readings.emplace_back(PortReading{port.at("node"), port.at("port"), port.at("peer"), {}});
    for (const auto& each : port.at("counters").items())
      reading.counters.emplace_back(each.key(), each.value());
  }
  return readings;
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
