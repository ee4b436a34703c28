#include "testbed/control/control_server.hpp"

#include <fmt/format.h>
#include <rte_telemetry.h>
#include <rte_version.h>

#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>

#include "testbed/control/control_socket.hpp"
#include "testbed/control/protocol.hpp"

namespace sluice {
namespace {

constexpr std::size_t kLongestRequest = 16 * kKiB;
constexpr auto kRequestTimeout = 500ms;
constexpr auto kBetweenLooks = 250ms;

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
    return telemetry().controls != nullptr ? telemetry().controls->counters().totals()
                                           : std::vector<PortReading>{};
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

void answer_control(LocalStream::socket socket, Controls& controls) {
  LocalStream::iostream stream(std::move(socket));
  stream.expires_after(kRequestTimeout);
  std::string line(kLongestRequest, '\0');
  const bool is_whole = stream.getline(line.data(), std::ssize(line)).good();
  line.resize(is_whole ? static_cast<std::size_t>(stream.gcount()) : 0);
  const std::string answer = answer_request(line, controls);
  stream.clear();
  stream.expires_after(1s);
  stream << answer << std::flush;
}

namespace http = boost::beast::http;

void answer_scrape(Tcp::socket socket, const Controls& controls) {
  struct Scrape {
    explicit Scrape(Tcp::socket open) : stream(std::move(open)) {}
    boost::beast::tcp_stream stream;
    boost::beast::flat_buffer buffer;
    http::request_parser<http::empty_body> request;
    http::response<http::string_body> response{http::status::not_found, 10, "There is only /metrics.\n"};
  };
  const auto scrape = std::make_shared<Scrape>(std::move(socket));
  scrape->request.header_limit(kLongestRequest);
  scrape->stream.expires_after(kRequestTimeout);
  http::async_read(
      scrape->stream, scrape->buffer, scrape->request, [scrape, &controls](error_code error, std::size_t) {
        const auto& request = scrape->request.get();
        if (!error && request.method() == http::verb::get &&
            request.target().substr(0, request.target().find('?')) == "/metrics") {
          scrape->response.result(http::status::ok);
          scrape->response.body() = prometheus_text(controls.counters().totals());
        }
        scrape->response.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
        scrape->response.prepare_payload();
        scrape->stream.expires_after(1s);
        http::async_write(scrape->stream, scrape->response, [scrape](error_code, std::size_t) {});
      });
}

void keep_watching(asio::steady_timer& timer, Controls& controls) {
  timer.async_wait([&](error_code error) {
    if (error) return;
    controls.watch();
    timer.expires_after(kBetweenLooks);
    keep_watching(timer, controls);
  });
}

}  // namespace

struct ControlServer::Listeners {
  asio::io_context io;
  asio::steady_timer watch{io, 0s};
  std::optional<Tcp::acceptor> metrics;
  std::optional<LocalStream::acceptor> control;
};

ControlServer::ControlServer(const std::optional<std::string>& socket_path, const std::string& name,
                             const std::optional<std::string>& metrics_address)
    : socket_path_(socket_path ? std::filesystem::path(*socket_path) : socket_folder() / name),
      listeners_(std::make_unique<Listeners>()) {
  try {
    if (metrics_address) listeners_->metrics = listen_on_tcp(listeners_->io, *metrics_address);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--metrics: {}", error.what()));
  }
  listeners_->control = listen_at_path(listeners_->io, socket_path_);
  rte_telemetry_register_cmd("/sluice/ports", list_ports, "Lists the fabric's ports. Takes no parameters");
  rte_telemetry_register_cmd("/sluice/port", show_port, "Returns a port's counters. Parameters: NODE:PORT");
}

ControlServer::~ControlServer() {
  std::error_code ignored;
  std::filesystem::remove(socket_path_, ignored);
}

void ControlServer::serve(const RunningFabric* running) {
  if (running == nullptr) {
    offer_to_telemetry(nullptr);
    listeners_->io.stop();
    thread_ = {};
    if (controls_) controls_->capture().finish_any();
    return;
  }
  Controls& controls = controls_.emplace(*running);
  accept_each(listeners_->control.value(),
              [&controls](LocalStream::socket socket) { answer_control(std::move(socket), controls); });
  if (listeners_->metrics)
    accept_each(*listeners_->metrics,
                [&controls](Tcp::socket socket) { answer_scrape(std::move(socket), controls); });
  keep_watching(listeners_->watch, controls);
  thread_ = std::jthread([this] {
    try {
      listeners_->io.run();
    } catch (const RunError&) {
      return;  // the run ended during a request
    }
  });
  offer_to_telemetry(&controls);
}

}  // namespace sluice
