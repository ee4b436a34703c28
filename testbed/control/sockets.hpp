// The little of stream sockets that the control plane needs. Every wait is bounded.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace sluice {

class Socket {
 public:
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Socket& operator=(Socket&&) = delete;
  ~Socket();

  /// These two throw InputError. Only the owner can connect to the first; `address` is [IPV4:]PORT.
  static Socket listen_at_path(const std::filesystem::path& path);
  static Socket listen_on_tcp(const std::string& address);
  static std::optional<Socket> connect_to(const std::filesystem::path& path);

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] Socket accept() const;

  /// Up to and including `end`, or all until the peer closes if that is empty. Nothing if it takes over
  /// `timeout_ms` or `most` bytes.
  [[nodiscard]] std::optional<std::string> read(std::string_view end, std::size_t most, int timeout_ms) const;
  /// Gives up on a peer that does not read.
  void write(std::string_view text) const;

 private:
  int descriptor_;
};

/// Where this user's control sockets are by default. It is made if need be. Throws InputError if others can
/// enter it.
std::filesystem::path socket_folder();

}  // namespace sluice
