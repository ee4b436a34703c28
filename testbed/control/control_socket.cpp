#include "testbed/control/control_socket.hpp"

#include <sys/stat.h>

namespace sluice {
namespace {

LocalStream::endpoint endpoint_at(const std::filesystem::path& path) {
  constexpr std::size_t kLongest = sizeof sockaddr_un::sun_path - 1;
  if (path.native().size() > kLongest)
    throw InputError(fmt::format("{}: a socket's path can be at most {} bytes", path.string(), kLongest));
  return {path.native()};
}

}  // namespace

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

LocalStream::acceptor listen_at_path(asio::io_context& io, const std::filesystem::path& path) {
  // One that nobody answers on was left by a process that was killed.
  std::error_code ignored;
  if (std::filesystem::is_socket(path, ignored) && !ControlStream(path))
    std::filesystem::remove(path, ignored);
  try {
    LocalStream::acceptor acceptor(io, LocalStream());
    // Linux gives the file the socket's mode, so there is no moment at which others could connect.
    if (fchmod(acceptor.native_handle(), S_IRUSR | S_IWUSR) != 0)
      throw boost::system::system_error(errno, boost::system::system_category());
    acceptor.bind(endpoint_at(path));
    acceptor.listen();
    return acceptor;
  } catch (const boost::system::system_error& error) {
    throw InputError(fmt::format("cannot listen at {}: {}", path.string(), error.code().message()));
  }
}

ControlStream::ControlStream(const std::filesystem::path& path) {
  expires_after(10s);
  connect(endpoint_at(path));
}

}  // namespace sluice
