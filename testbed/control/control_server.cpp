#include "testbed/control/control_server.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <rte_telemetry.h>
#include <rte_version.h>

#include "testbed/control/protocol.hpp"

namespace sluice {
namespace {

constexpr std::size_t kLongestRequest = 16 * kKiB;
constexpr int kRequestTimeoutMs = 500;

/// DPDK's callbacks carry no context, and cannot be taken back.
struct Telemetry {
  std::mutex lock;
  const Controls* controls = nullptr;
};

Telemetry& telemetry() {
  static Telemetry state;
  return state;
}

void offer_to_telemetry(const Controls* controls) {
  const std::scoped_lock guard(telemetry().lock);
  telemetry().controls = controls;
}

std::vector<PortReading> read_for_telemetry() {
  const std::scoped_lock guard(telemetry().lock);
  try {
    return telemetry().controls != nullptr ? telemetry().controls->read() : std::vector<PortReading>{};
  } catch (const RunError&) {
    return {};
  }
}

std::string telemetry_name(const PortReading& reading) {
  return fmt::format("{}:{}", reading.node, reading.port);
}

int list_ports(const char* /*command*/, const char* /*parameters*/, rte_tel_data* data) {
  rte_tel_data_start_array(data, RTE_TEL_STRING_VAL);
  for (const PortReading& reading : read_for_telemetry())
    rte_tel_data_add_array_string(data, telemetry_name(reading).c_str());
  return 0;
}

int show_port(const char* /*command*/, const char* parameters, rte_tel_data* data) {
  for (const PortReading& reading : read_for_telemetry()) {
    if (parameters == nullptr || telemetry_name(reading) != parameters) continue;
    rte_tel_data_start_dict(data);
    for (const auto& [name, value] : reading.counters) {
#if RTE_VERSION >= RTE_VERSION_NUM(23, 11, 0, 0)
      rte_tel_data_add_dict_int(data, name.c_str(), value);
#else
      rte_tel_data_add_dict_u64(data, name.c_str(), static_cast<std::uint64_t>(value));
#endif
    }
    return 0;
  }
  return -1;
}

std::string http_response(const std::string& request, const Controls& controls) {
  const bool wants_metrics = request.starts_with("GET /metrics ") || request.starts_with("GET /metrics?");
  const std::string body = wants_metrics ? prometheus_text(controls.read()) : "There is only /metrics.\n";
  return fmt::format(
      "HTTP/1.0 {}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: {}\r\n\r\n{}",
      wants_metrics ? "200 OK" : "404 Not Found", body.size(), body);
}

std::optional<Socket> listen_for_metrics(const std::optional<std::string>& address) {
  try {
    return address ? std::optional(Socket::listen_on_tcp(*address)) : std::nullopt;
  } catch (const InputError& error) {
    throw InputError(fmt::format("--metrics: {}", error.what()));
  }
}

}  // namespace

ControlServer::ControlServer(std::filesystem::path socket_path,
                             const std::optional<std::string>& metrics_address)
    : socket_path_(std::move(socket_path)),
      metrics_(listen_for_metrics(metrics_address)),
      control_(Socket::listen_at_path(socket_path_)) {
  rte_telemetry_register_cmd("/sluice/ports", list_ports, "Lists the fabric's ports. Takes no parameters");
  rte_telemetry_register_cmd("/sluice/port", show_port, "Returns a port's counters. Parameters: NODE:PORT");
}

ControlServer::~ControlServer() {
  std::error_code ignored;
  std::filesystem::remove(socket_path_, ignored);
}

void ControlServer::serve_once(Controls& controls) const {
  std::array<pollfd, 2> listeners{
      {{control_.descriptor(), POLLIN, 0}, {metrics_ ? metrics_->descriptor() : -1, POLLIN, 0}}};
  if (poll(listeners.data(), listeners.size(), 100) <= 0) return;
  if (listeners[0].revents != 0) {
    const Socket client = control_.accept();
    client.write(
        answer_request(client.read("\n", kLongestRequest, kRequestTimeoutMs).value_or(""), controls));
  }
  if (listeners[1].revents != 0) {
    const Socket client = metrics_.value().accept();
    client.write(
        http_response(client.read("\r\n\r\n", kLongestRequest, kRequestTimeoutMs).value_or(""), controls));
  }
}

ControlServer::Serving::Serving(const ControlServer& server, Controls& controls)
    : thread_([&server, &controls](const std::stop_token& stop) {
        try {
          while (!stop.stop_requested()) server.serve_once(controls);
        } catch (const RunError&) {
          return;  // the run ended during a request
        }
      }) {
  offer_to_telemetry(&controls);
}

ControlServer::Serving::~Serving() { offer_to_telemetry(nullptr); }

}  // namespace sluice
