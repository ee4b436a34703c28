// What is said over the control socket: one line of JSON each way.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "testbed/control/port_reading.hpp"

namespace sluice {

class Controls;

inline const std::vector<std::string> kControlCommands{"set",      "link",  "inject", "capture",
                                                       "counters", "clear", "lldp",   "neighbours"};

struct ControlRequest {
  std::string command;
  /// For a capture: "stop"; or "start", the file, the snap length, the size limit, and the links.
  std::vector<std::string> words{};
  std::string switch_name{};
};

/// The server's side. Whatever the line holds, it gets an answer: its "error", or what was asked for, with a
/// "text" for people if that is not the counters.
std::string answer_request(const std::string& line, Controls& controls);

/// The client's. Without a path, it finds the one process that is running, or the one switch among several.
/// Throws InputError if the request is refused, or RunError.
nlohmann::ordered_json ask(const std::optional<std::string>& socket_path, const ControlRequest& request);
std::vector<PortReading> ask_for_counters(const std::optional<std::string>& socket_path);

/// Prometheus's text format.
std::string prometheus_text(const std::vector<PortReading>& readings);

}  // namespace sluice
