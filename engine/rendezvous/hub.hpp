#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "core/sockets.hpp"
#include "engine/rendezvous/terms.hpp"

namespace sluice {

/// The middle of a Rendezvous. Every process connects to it and says
///
///     {"hosts": [...], "scenario": "..."}   once
///     {"part": ...}                         in each round, and gets {"parts": [...]} when all have
///     {"error": "..."}                      to give up, which all are told
///
/// After a request to stop it stays a little, until all have left or have been told what went wrong.
void serve_rendezvous(const std::stop_token& stop, asio::io_context& io, Tcp::acceptor& listener,
                      const RendezvousTerms& terms);

}  // namespace sluice
