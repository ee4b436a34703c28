// The receiver's part of congestion control: marks go in, and feedback to the senders comes out.
#pragma once

#include <memory>
#include <optional>

#include "core/units.hpp"

namespace sluice {

/// What a receiver knows of a flow that comes to it.
struct IncomingFlow {
  std::optional<Time> cnp_interval;  ///< the least time between its CNPs; nothing if its sender wants none
  Time cnp_delay;                    ///< that the NIC takes to make one
};

/// The way back to one flow's sender.
class Feedback {
 public:
  virtual ~Feedback() = default;
  virtual void send_cnp() = 0;
};

/// A NIC has one for all its flows, since they share its link.
class ReceiverController {
 public:
  using FlowId = std::uint32_t;

  virtual ~ReceiverController() = default;

  /// Called just before a flow's first on_mark(). Most flows of a large job never get here.
  virtual FlowId add_flow(const IncomingFlow& flow) = 0;

  // Both return when to call on_timer() for that flow, or kNever.
  virtual Time on_mark(Time now, FlowId flow, Feedback& feedback) = 0;
  virtual Time on_timer(Time now, FlowId flow, Feedback& feedback) = 0;
};

/// DCQCN's notification point.
std::unique_ptr<ReceiverController> make_cnp_source();

}  // namespace sluice
