// Trials at a steady rate, and the search for the highest that loses nothing (RFC 2544, section 26.1).
#pragma once

#include "testbed/tester/switch/switch_tester.hpp"

namespace sluice::tester {

/// The median over parts of the flow, so that a stall of the tester or of a software switch does not count.
/// It is on the wire, and 0 if too few frames came.
double delivered_bps(const Flow& flow);

struct SteadyTrial {
  double offered_bps;  ///< a median too
  double delivered_bps;
  std::int64_t sent;
  std::int64_t lost;
  std::int64_t pauses;
  double held_share;  ///< of the time, by the switch
  FrameLatencies latencies;
};

/// It lasts for that share of the tester's duration().
SteadyTrial run_steadily(SwitchTester& tester, Path path, Priority priority, Bytes size, Rate rate,
                         double share = 1);

struct Throughput {
  enum class Limit { kLine, kSwitch, kTester };

  Limit limit;
  double bps;             ///< without loss; 0 if there is no such rate
  double forwarding_bps;  ///< the most that came out, with or without loss
  std::int64_t pauses;    ///< at the full rate
};

/// With one trial at the line's rate, or a few if that swamps the switch. It leaves `bps` 0 if frames were
/// lost.
Throughput saturate(SwitchTester& tester, Path path, Bytes size, double share = 1);
Throughput find_throughput(SwitchTester& tester, Path path, Bytes size);

/// Two rates that differ by less are the same, for all that this clock can tell.
inline double rate_tolerance(const SwitchTester& tester) { return tester.bench().is_real() ? 0.005 : 0.0005; }

}  // namespace sluice::tester
