#pragma once

#include <optional>
#include <thread>

#include "testbed/control/controls.hpp"
#include "testbed/control/sockets.hpp"

namespace sluice {

/// Serves a run's Controls on a thread of its own: the control socket, DPDK telemetry, and Prometheus if
/// asked.
class ControlServer {
 public:
  /// It listens from here on, so that a taken address is refused before anything runs. Throws InputError.
  ControlServer(std::filesystem::path socket_path, const std::optional<std::string>& metrics_address);
  ControlServer(const ControlServer&) = delete;
  ControlServer& operator=(const ControlServer&) = delete;
  ~ControlServer();

  /// Answers until it is destroyed. Close the controls' mailbox before that.
  class Serving {
   public:
    Serving(const ControlServer& server, Controls& controls);
    Serving(const Serving&) = delete;
    Serving& operator=(const Serving&) = delete;
    ~Serving();

   private:
    std::jthread thread_;
  };

 private:
  void serve_once(Controls& controls) const;

  std::filesystem::path socket_path_;
  std::optional<Socket> metrics_;
  Socket control_;
};

}  // namespace sluice
