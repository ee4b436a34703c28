// The little of stream sockets that the control plane and the ranks' rendezvous need. Every wait is bounded.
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

  /// These two throw InputError. Only the owner can connect to the first; `address` is [HOST:]PORT, on
  /// loopback by default.
  static Socket listen_at_path(const std::filesystem::path& path);
  static Socket listen_on_tcp(const std::string& address);
  static std::optional<Socket> connect_to(const std::filesystem::path& path);
  /// Nothing if nobody answers within a second. It throws InputError if there is no such address, as does the
  /// next.
  static std::optional<Socket> connect_over_tcp(const std::string& address);

  static void check_address(const std::string& address);

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] Socket accept() const;

  /// Up to and including `end`, or all until the peer closes if that is empty. Nothing if it takes over
  /// `timeout_ms` or `most` bytes.
  [[nodiscard]] std::optional<std::string> read(std::string_view end, std::size_t most, int timeout_ms) const;
  /// Gives up on a peer that does not read.
  void write(std::string_view text) const;

  // These two never wait, and say whether the peer is still there.
  /// Appends what has come.
  bool read_some(std::string& into) const;
  /// Takes from the front what it has sent.
  bool write_some(std::string& from) const;

 private:
  int descriptor_;
};

/// Where this user's control sockets are by default. It is made if need be. Throws InputError if others can
/// enter it.
std::filesystem::path socket_folder();

}  // namespace sluice
