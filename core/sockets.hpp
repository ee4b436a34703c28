// Boost.Asio, and the addresses that users give for it.
#pragma once

#include <fmt/format.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <memory>

#include "core/error.hpp"
#include "core/setting_kinds.hpp"

namespace sluice {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;
using boost::system::error_code;

/// `address` is [HOST:]PORT, on loopback by default. Throws InputError.
inline Tcp::endpoint tcp_endpoint(asio::io_context& io, const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = colon == std::string::npos ? "127.0.0.1" : address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::int64_t port = kind::Integer{1, 65535}.parse({address.substr(colon + 1)});
  error_code error = asio::error::host_not_found;
  const auto found = host.empty() ? Tcp::resolver::results_type{}
                                  : Tcp::resolver(io).resolve(host, std::to_string(port),
                                                              Tcp::resolver::numeric_service, error);
  if (error) throw InputError(fmt::format("cannot find the address of \"{}\": {}", host, error.message()));
  return *found.begin();
}

/// Likewise.
inline Tcp::acceptor listen_on_tcp(asio::io_context& io, const std::string& address) {
  try {
    return {io, tcp_endpoint(io, address)};
  } catch (const boost::system::system_error& error) {
    throw InputError(fmt::format("cannot listen on {}: {}", address, error.code().message()));
  }
}

/// Hands `serve` each connection, for as long as the acceptor is open and its context runs.
template <class Acceptor, class Serve>
void accept_each(Acceptor& acceptor, Serve serve) {
  acceptor.async_accept([&acceptor, serve](error_code error, auto socket) {
    if (error == asio::error::operation_aborted) return;
    if (!error) serve(std::move(socket));
    // Out of descriptors, the next try would fail at once too, and leave no time for anything else.
    auto pause = std::make_shared<asio::steady_timer>(acceptor.get_executor(), error ? 100ms : 0ms);
    pause->async_wait([&acceptor, serve, pause](error_code /*error*/) {
      if (acceptor.is_open()) accept_each(acceptor, serve);
    });
  });
}

}  // namespace sluice
