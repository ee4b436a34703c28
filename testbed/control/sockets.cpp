#include "testbed/control/sockets.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <chrono>

#include <netdb.h>
#include <netinet/tcp.h>
#include <memory>
#include "core/error.hpp"
#include "core/setting_kinds.hpp"

namespace sluice {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kBacklog = 16;

std::string last_error() { return std::generic_category().message(errno); }

sockaddr_un unix_address(const std::filesystem::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.native().size() >= sizeof address.sun_path) {
    throw InputError(fmt::format("{}: a socket's path can be at most {} bytes", path.string(),
                                 sizeof address.sun_path - 1));
  }
  path.native().copy(&address.sun_path[0], path.native().size());
  return address;
}

bool bind_and_listen(const Socket& socket, const sockaddr_un& address) {
  return bind(socket.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
         listen(socket.descriptor(), kBacklog) == 0;
}

using AddressInfo = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

AddressInfo resolve(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = colon == std::string::npos ? "127.0.0.1" : address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::int64_t port = kind::Integer{1, 65535}.parse({address.substr(colon + 1)});
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found); error != 0)
    throw InputError(fmt::format("cannot find the address of \"{}\": {}", host, gai_strerror(error)));
  return {found, freeaddrinfo};
}

/// Those that a listener accepts are like it.
Socket tcp_socket(const addrinfo& address) {
  Socket made(socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK, 0));
  const int on = 1;
  setsockopt(made.descriptor(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return made;
}

bool wait_for(int descriptor, short event, Clock::time_point deadline) {
  pollfd wanted{descriptor, event, 0};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
  return left > 0 && poll(&wanted, 1, static_cast<int>(left)) > 0;
}

}  // namespace

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

Socket Socket::listen_at_path(const std::filesystem::path& path) {
  // One that nobody answers on was left by a process that was killed.
  std::error_code ignored;
  if (std::filesystem::is_socket(path, ignored) && !connect_to(path)) std::filesystem::remove(path, ignored);
  Socket listener(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0));
  // Linux gives the file the socket's mode, so there is no moment at which others could connect.
  if (fchmod(listener.descriptor_, S_IRUSR | S_IWUSR) == 0 && bind_and_listen(listener, unix_address(path)))
    return listener;
  throw InputError(fmt::format("cannot listen at {}: {}", path.string(), last_error()));
}

Socket Socket::listen_on_tcp(const std::string& address) {
  const AddressInfo found = resolve(address);
  Socket listener = tcp_socket(*found);
  const int on = 1;
  setsockopt(listener.descriptor_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (bind(listener.descriptor_, found->ai_addr, found->ai_addrlen) == 0 &&
      listen(listener.descriptor_, SOMAXCONN) == 0)
    return listener;
  throw InputError(fmt::format("cannot listen on {}: {}", address, last_error()));
}

std::optional<Socket> Socket::connect_over_tcp(const std::string& address) {
  const AddressInfo found = resolve(address);
  Socket client = tcp_socket(*found);
  int error = connect(client.descriptor_, found->ai_addr, found->ai_addrlen) == 0 ? 0 : errno;
  socklen_t size = sizeof error;
  if (error == EINPROGRESS && wait_for(client.descriptor_, POLLOUT, Clock::now() + 1s))
    getsockopt(client.descriptor_, SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) return std::nullopt;
  return client;
}

void Socket::check_address(const std::string& address) { resolve(address); }

std::optional<Socket> Socket::connect_to(const std::filesystem::path& path) {
  const sockaddr_un address = unix_address(path);
  Socket client(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0));
  if (connect(client.descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return std::nullopt;
  return client;
}

Socket Socket::accept() const { return Socket(accept4(descriptor_, nullptr, nullptr, SOCK_NONBLOCK)); }

std::optional<std::string> Socket::read(std::string_view end, std::size_t most, int timeout_ms) const {
  const auto deadline = Clock::now() + std::chrono::milliseconds(timeout_ms);
  std::string text;
  std::array<char, 4096> block{};
  while (end.empty() || text.find(end) == std::string::npos) {
    if (text.size() > most || !wait_for(descriptor_, POLLIN, deadline)) return std::nullopt;
    const ssize_t count = recv(descriptor_, block.data(), block.size(), 0);
    if (count <= 0) return end.empty() && count == 0 ? std::optional(text) : std::nullopt;
    text.append(block.data(), static_cast<std::size_t>(count));
  }
  return text;
}

void Socket::write(std::string_view text) const {
  const auto deadline = Clock::now() + 1s;
  while (!text.empty() && wait_for(descriptor_, POLLOUT, deadline)) {
    const ssize_t count = send(descriptor_, text.data(), text.size(), MSG_NOSIGNAL);
    if (count <= 0) return;
    text.remove_prefix(static_cast<std::size_t>(count));
  }
}

bool Socket::read_some(std::string& into) const {
  std::array<char, 65536> block;
  const ssize_t count = recv(descriptor_, block.data(), block.size(), 0);
  if (count > 0) into.append(block.data(), static_cast<std::size_t>(count));
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

bool Socket::write_some(std::string& from) const {
  const ssize_t count = from.empty() ? 0 : send(descriptor_, from.data(), from.size(), MSG_NOSIGNAL);
  if (count > 0) from.erase(0, static_cast<std::size_t>(count));
  return count >= 0 || errno == EAGAIN || errno == EINTR;
}

std::filesystem::path socket_folder() {
  const char* const runtime = secure_getenv("XDG_RUNTIME_DIR");
  const std::string folder =
      runtime != nullptr ? fmt::format("{}/sluice", runtime) : fmt::format("/tmp/sluice-{}", geteuid());
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status {};
  if (lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
      (status.st_mode & (S_IRWXG | S_IRWXO)) == 0) {
    return folder;
  }
  throw InputError(
      fmt::format("{} is not a folder of yours alone; name a control socket with --socket", folder));
}

}  // namespace sluice
