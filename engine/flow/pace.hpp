// What a queue pair can do when it has its path to itself. Trials measure it, so that it holds for any
// controller and transport.
#pragma once

#include "engine/flow/trials.hpp"

namespace sluice::flow {

/// How a NIC's messages go on the wire.
class Framer {
 public:
  Framer(const NicSettings& nic, RdmaOperation operation);

  [[nodiscard]] std::int64_t frames(Bytes size) const { return std::max<Bytes>((size + mtu_ - 1) / mtu_, 1); }
  [[nodiscard]] Bytes on_wire(Bytes size) const { return (size + 3) / 4 * 4 + frames(size) * each_ + once_; }
  [[nodiscard]] Bytes longest_frame(Bytes size) const { return on_wire(std::min(size, mtu_)); }
  [[nodiscard]] Bytes ack() const { return ack_; }
  /// Of a long message.
  [[nodiscard]] double payload_share() const {
    return static_cast<double>(mtu_) / static_cast<double>(mtu_ + each_);
  }

 private:
  Bytes mtu_;
  Bytes each_;  // frame
  Bytes once_;  // in a message
  Bytes ack_;
};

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
  Bundles no_bundles_;
  Router as_built_;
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
