// The one interface through which both clocks drive switches, hosts and servers.
#pragma once

#include <span>

#include "wire/port/window.hpp"
#include "wire/timed_frame.hpp"

namespace sluice {

/// A state machine over Ethernet frames. It reads no clock, does no I/O, takes no lock, and reaches other
/// nodes only through its departures. What it does must not depend on how time is cut into windows.
class Node {
 public:
  Node() = default;
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node() = default;

  /// Handles the burst, which is sorted by time and then port, and all that falls due in the window. It
  /// claims every frame of the burst, and appends a departure for each frame that it starts to send.
  /// Events happen in order of time, and at equal times arrivals come before timers.
  /// Returns the next time at which it has work even if nothing arrives, or kNever.
  virtual Time poll(std::span<const TimedFrame> burst, Window window, Departures& departures) = 0;

  /// In a large fabric, a node has left the cache by its next poll. So the loop announces that twice, while
  /// other nodes run: what the first call fetches has the addresses of what the second does.
  enum class Turn { kAfterNext, kNext };
  virtual void prefetch(Turn /*turn*/) const {}
  /// Of the node itself, which are fetched before that.
  static constexpr std::size_t kFirstLines = 12;

  /// See EgressPort::set_blocked(). The node needs a poll afterwards.
  virtual void block_port(PortId port, bool blocked, Time now) = 0;

  /// The live clock has given up on this stretch of time. It brings no work forward.
  virtual void skip(Window skipped) = 0;

  /// Drops the link events that begin then or later.
  virtual void call_off_events(Time from) = 0;

  /// For a node whose parts reach each other sooner than any cable would let them.
  [[nodiscard]] virtual Time longest_window() const { return kNever; }

  /// If so, poll() gets all that is on its way, due or not, and in order only for each port.
  [[nodiscard]] virtual bool sorts_arrivals() const { return false; }
};

}  // namespace sluice
