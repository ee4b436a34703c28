#pragma once

#include "core/fifo.hpp"
#include "engine/flow/rates/ports.hpp"
#include "engine/flow/trials/pace.hpp"

namespace sluice::flow {

/// One of a transfer's queue pairs.
struct Leg {
  QueuePair pair;
  float share = 1;  ///< of what the busiest carries

  auto operator<=>(const Leg&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

/// A message, or all that one channel of a collective sends. The amounts are those of the busiest leg.
struct Work {
  double bytes = 0;  ///< on the wire
  double frames = 0;
  double payload = 0;
  double limit = HUGE_VAL;   ///< on its rate, apart from the network
  std::uint64_t token = 0;   ///< for whoever posted it
  bool is_measured = false;  ///< its limit comes from packets
  bool is_of_tree = false;   ///< children may send to their parent faster than it can take it, for a while
  Bytes window = kTiB;       ///< its schedule lets it have no more in flight
};

struct Recovery;

/// Queue pairs that send in step, at the pace of the slowest: those of one ring, say, or just one. To the
/// solver they are one flow. Their work is done in the order in which it was posted.
struct Transfer {  // NOLINT(bugprone-exception-escape): moving a small_vector allocates nothing
  using Uses = boost::container::small_vector<Use, 6>;

  std::uint32_t job;
  boost::container::small_vector<Leg, 1> legs;
  const Pace* pace = nullptr;  ///< of its slowest leg

  // From the routes of one epoch. The times are those of the first leg, in picoseconds.
  std::uint32_t epoch = 0;
  Uses uses{};  ///< the first is at a NIC
  std::vector<Use> answers{};
  double line = 0;  ///< no leg can be faster
  double delay = 0;
  double byte_time = 0;  ///< to store and forward, beyond the narrowest link
  double ack_time = 0;
  bool is_spread = false;
  bool is_broken = false;

  Fifo<Work> works{};
  double backlog = 0;  ///< bytes of all but the first
  double left = 0;     ///< of the first, at `since`
  Time since{};
  double rate = 0;
  double answered_rate = 0;  ///< that the ports of its answers know of
  FlowId flow = kNone;       ///< while it has work and a path
  bool is_new = false;       ///< it has yet to get a rate
  bool is_mouse = false;     ///< it began with less than a round trip's data, so no controller can tell
  Time broken_since = kNever;

  double lagging = HUGE_VAL;  ///< its rate while the longer flows of another job crowd it out
  std::uint32_t lags_at = 0;  ///< so many ports

  // What its controllers remember of congestion.
  double allowed = HUGE_VAL;
  Recovery* recovery = nullptr;
  double released_rate = 0;
  Time released_at{};
  Time recovers_at{};  ///< its next stage
  Time contended_for{};

  Work done{};
  Ports::Traffic unbooked{};
  Time first = kNever;  ///< when it first had work
  Time last{};
  Time active{};             ///< while it has work, less the time now
  Time slowed{};             ///< by its controllers
  Time harmed{};             ///< at worst, by packets that it lost in a dead link
  bool was_crowded = false;  ///< it is of a brief job, and has met another job at a full port

  [[nodiscard]] double left_at(Time now) const {
    return std::max(left - rate * picoseconds_in(now - since), 0.0);
  }
  [[nodiscard]] double backlog_at(Time now) const { return left_at(now) + backlog; }
  [[nodiscard]] double round_trip() const { return delay + ack_time; }
  /// Likewise of its busiest leg.
  [[nodiscard]] double payload_at(Time now) const {
    return done.payload +
           (works.empty() ? 0 : works.front().payload * (1 - left_at(now) / works.front().bytes));
  }
  /// About what so many bytes would take the packet engine.
  [[nodiscard]] double packet_hops(double bytes) const {
    const Framer& framer = pace->framer;
    return bytes *
           (1 / static_cast<double>(framer.longest_frame(kTiB)) +
            pace->answer_share / static_cast<double>(framer.ack())) *
           std::max(1 + byte_time * line, 2.0);
  }
  /// From the last bit of a message leaving until it has arrived.
  [[nodiscard]] Time latency(Bytes size) const {
    return picoseconds(delay + byte_time * static_cast<double>(pace->framer.longest_frame(size)));
  }
};

}  // namespace sluice::flow
