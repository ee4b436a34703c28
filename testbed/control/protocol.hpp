// What is said over the control socket: one line of JSON each way.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "testbed/control/controls.hpp"

namespace sluice {

struct ControlRequest {
  std::string command;  ///< counters, set or link
  std::vector<std::string> words{};
  std::string switch_name{};
};

/// The server's side. Whatever the line holds, it gets an answer.
std::string answer_request(const std::string& line, Controls& controls);

/// The client's. Without a path, it finds the one process that is running, or the one switch among several.
/// Returns the counters if it asked for them. Throws InputError if the request is refused, or RunError.
std::vector<PortReading> ask(const std::optional<std::string>& socket_path, const ControlRequest& request);

/// Prometheus's text format.
std::string prometheus_text(const std::vector<PortReading>& readings);

}  // namespace sluice
