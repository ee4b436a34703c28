#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace sluice {

/// Starts the client's end of a memif cable, and connects it whenever its server is there.
class MemifClient {
 public:
  explicit MemifClient(std::uint16_t device) : device_(device) { connect(); }

  /// Every 100 ms, with what the driver says of the link. Says whether the link is really up.
  bool tend(bool seems_up);

 private:
  struct Socket {
    std::filesystem::path link;  // in /proc
    std::filesystem::path identity;
  };

  void connect();
  [[nodiscard]] bool awaits_server() const;

  std::uint16_t device_;
  std::optional<Socket> socket_;  // of the last try
  bool seemed_up_ = false;
  int tendings_while_down_ = 0;
};

}  // namespace sluice
