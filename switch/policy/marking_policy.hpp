#pragma once

#include <limits>

#include "core/random.hpp"
#include "switch/policy/switch_view.hpp"

namespace sluice {

/// Which frames get an ECN mark.
class MarkingPolicy {
 public:
  /// A policy is asked only about a queue that is longer than this, so that most frames cost no call. It may
  /// set only one of the two.
  struct Floors {
    Bytes on_enqueue = std::numeric_limits<Bytes>::max();
    Bytes on_dequeue = std::numeric_limits<Bytes>::max();
  };

  virtual ~MarkingPolicy() = default;

  /// Called for each port at the start, and when its rate or the settings change.
  virtual Floors configure(PortId port, const SwitchView& view) = 0;

  /// `queued` is the bytes ahead of a frame that joins the queue, or behind one that leaves it. The calls
  /// come in the order of time, but perhaps late, so it may not look at the switch.
  virtual bool marks(QueueId queue, Bytes queued) = 0;
};

/// Random early detection, by the settings under switch.ecn.
std::unique_ptr<MarkingPolicy> make_red(std::size_t ports, RandomStream draws);

}  // namespace sluice
