#pragma once

#include <filesystem>

#include "testbed/control/controls.hpp"

namespace sluice {

/// Serves a run's Controls on a thread of its own: the control socket, DPDK telemetry, and Prometheus if
/// asked.
class ControlServer {
 public:
  /// Without a path, the socket is `name` in socket_folder(). It listens from here on, so that a taken
  /// address is refused before anything runs. Throws InputError.
  ControlServer(const std::optional<std::string>& socket_path, const std::string& name,
                const std::optional<std::string>& metrics_address);
  ControlServer(const ControlServer&) = delete;
  ControlServer& operator=(const ControlServer&) = delete;
  ~ControlServer();

  /// Starts to answer, or with null, stops for good. The run's mailbox must be closed before that.
  void serve(const RunningFabric* running);

 private:
  struct Listeners;

  std::filesystem::path socket_path_;
  std::unique_ptr<Listeners> listeners_;
  std::optional<Controls> controls_;
  std::jthread thread_;
};

}  // namespace sluice
