// What a queue pair can do when it has its path to itself. Trials measure it, so that it holds for any
// controller and transport.
#pragma once

#include "engine/flow/trials/trials.hpp"
#include "model/ideal/framer.hpp"

namespace sluice::flow {

struct Pace {
  Framer framer;
  double utilisation = 1;       ///< to which its controller fills a switch's port
  double limit = HUGE_VAL;      ///< by a window
  double answer_share = 0;      ///< see TrialResult
  bool settles_slowly = false;  ///< its controller steers a rate, and no window ties that to the round trip
};

class Paces {
 public:
  /// Both must outlive it.
  Paces(const Experiment& experiment, Trials& trials);

  /// It stays where it is. Throws Refusal.
  const Pace& of(std::uint32_t job, QueuePair pair);

 private:
  Pace measure(std::uint32_t job, QueuePair pair);
  void check_short_message(const TrialFlow& flow, PortIndex port, double goodput);
  Bytes fewest_credits(const Job& job, QueuePair pair);

  const Experiment& experiment_;
  Trials& trials_;
  Router& as_built_;
  bool sets_credits_;
  // By the job, both NICs, the round trip, the narrowest link and the smallest lane buffer.
  std::map<std::tuple<std::uint32_t, const NicProfile*, const NicProfile*, int, Rate, Bytes>, Pace> known_;
};

/// Which of so many equal steps in each doubling a value above 0 falls in.
inline int step_of(double value, int steps) {
  int exponent = 0;
  const double mantissa = std::frexp(value, &exponent);
  return exponent * steps + static_cast<int>((2 * mantissa - 1) * steps);
}

}  // namespace sluice::flow
