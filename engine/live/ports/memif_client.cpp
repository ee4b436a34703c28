#include "engine/live/ports/memif_client.hpp"

#include <rte_ethdev.h>
#include <sys/socket.h>

#include <utility>

#include "engine/live/ports/device_losses.hpp"

namespace sluice {

void MemifClient::connect() {
  const std::set<int> before = open_sockets(AF_UNIX);
  socket_.reset();
  if (rte_eth_dev_start(device_) != 0) return;
  for (const int file : open_sockets(AF_UNIX)) {
    const std::filesystem::path link = "/proc/self/fd/" + std::to_string(file);
    std::error_code closed;
    if (!before.contains(file)) socket_ = {link, std::filesystem::read_symlink(link, closed)};
  }
}

/// The driver closes its socket when the server refuses or goes.
bool MemifClient::awaits_server() const {
  std::error_code closed;
  return socket_ && std::filesystem::read_symlink(socket_->link, closed) == socket_->identity && !closed;
}

bool MemifClient::tend(bool seems_up) {
  // The lcore has left the device alone since it was first seen down. A server that is slow to answer must
  // not be hung up on: DPDK's aborts when it then greets a closed socket.
  constexpr int kTendingsBetweenTries = 4;
  constexpr int kTendingsForAnswer = 300;
  tendings_while_down_ = seems_up ? 0 : tendings_while_down_ + 1;
  if (tendings_while_down_ >= kTendingsBetweenTries &&
      (tendings_while_down_ >= kTendingsForAnswer || !awaits_server())) {
    tendings_while_down_ = 0;
    rte_eth_dev_stop(device_);
    connect();
  }
  // The driver says "up" before the server has answered, and a server whose port is taken refuses.
  return std::exchange(seemed_up_, seems_up) && seems_up;
}

}  // namespace sluice
