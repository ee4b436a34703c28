// The Unix socket that `sluice ctl` and `sluice top` talk to.
#pragma once

#include <boost/asio/local/stream_protocol.hpp>
#include <filesystem>

#include "core/sockets.hpp"

namespace sluice {

using LocalStream = asio::local::stream_protocol;

/// Where this user's control sockets are by default. It is made if need be. Throws InputError if others can
/// enter it.
std::filesystem::path socket_folder();

/// Only the owner can connect to it. Throws InputError.
LocalStream::acceptor listen_at_path(asio::io_context& io, const std::filesystem::path& path);

/// It fails if nobody answers, and after ten seconds.
class ControlStream : public LocalStream::iostream {
 public:
  /// Throws InputError for a path that is too long.
  explicit ControlStream(const std::filesystem::path& path);
};

}  // namespace sluice
