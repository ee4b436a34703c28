// What the `auto` of a NIC's timers stands for. docs/transports.md gives the rules in words.
#pragma once

#include "traffic-gen/setup/nic_settings.hpp"

namespace sluice {

/// What is known beforehand of some hops of a path, at the topology's own rates. Hops add up.
struct PathSpan {
  Time cables{};                    ///< and pipelines, there and back
  double picoseconds_per_byte = 0;  ///< to store and forward over every hop
  std::uint32_t width = 1;          ///< the most links side by side
  Rate slowest = kFastestLink;
  Bytes largest_buffer = 0;

  // Under flow control, a queue drains only as fast as the queues after it let it.
  Time backlog{};    ///< what a packet and its ACK can wait, with all of those full
  Time drain{};      ///< until all that the jobs send there is through, which ends any wait
  Time outranked{};  ///< likewise, of the priorities that go first

  Time longest_queue{};  ///< to empty one that is full; kNever unless all have a limit
  Time trimmed{};        ///< what a trimmed packet can wait

  PathSpan& operator+=(const PathSpan& more);

  /// Of one full packet and its ACK.
  [[nodiscard]] Time base_rtt(const NicSettings& nic) const;
};

/// What link events have done to a path so far, and what it is made of.
struct PathCondition {
  bool loses = true;  ///< something can drop a frame
  int slowdown = 1;   ///< of its most slowed link, rounded up to a power of two
  bool has_real_cables = false;
  Time hold{};  ///< the longest that an algorithm in a switch may hold a packet
  bool has_flow_control = true;
};

struct Timers {
  Time timeout;
  Time reorder_window;
};

/// What the NIC's settings give is kept.
Timers timers_for(const NicProfile& nic, const PathSpan& path, const PathCondition& condition);

/// Only a stall of the live clock makes a timer late. The answer may then be waiting in a ring, and gets this
/// long to come.
constexpr Time grace_after(Time timeout) { return earlier(timeout, 100ms); }

}  // namespace sluice
