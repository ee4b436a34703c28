// The congestion controller interface: events go in, a rate and a window come out.
// A controller reads no clock and sees no frame, so it runs unchanged on both clocks.
#pragma once

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>

#include "core/settings.hpp"
#include "core/units.hpp"

namespace sluice {

/// What a controller knows of its flow from the start.
struct FlowContext {
  Rate line_rate;
  Time base_rtt;  ///< the longest round trip of the flow's job, on an idle fabric
  Bytes mtu;      ///< payload in a full packet
};

enum class LossSignal { kReported, kTimeout };

/// The NIC reads this after every call into the controller.
struct Decision {
  double rate_bps;  ///< on the wire, so headers count; the line rate or more means no pacing
  double window_bytes = std::numeric_limits<double>::infinity();  ///< payload sent and not yet acknowledged
  Time wake_at = kNever;                                          ///< when to call on_timer()
  Bytes wake_after_bytes =
      std::numeric_limits<Bytes>::max();  ///< likewise on_bytes_sent(), as a running total

  /// Pace as the HPCC ns-3 simulator does: a send time stands once it is set, and a flow that had to wait for
  /// the port does not make the time up. Otherwise a higher rate brings the pending send forward.
  bool rigid_pacing = false;
};

/// The sender's side of one queue pair.
class Controller {
 public:
  explicit Controller(const FlowContext& flow)
      : line_rate_(flow.line_rate.as_double()), decision_{.rate_bps = line_rate_} {}
  Controller(const Controller&) = delete;
  Controller& operator=(const Controller&) = delete;
  virtual ~Controller() = default;

  /// `total_bytes_sent` counts wire bytes since the flow began, retransmissions included.
  virtual void on_cnp(Time /*now*/, Bytes /*total_bytes_sent*/) {}
  virtual void on_bytes_sent(Time /*now*/, Bytes /*total_bytes_sent*/) {}
  virtual void on_ack(Time /*now*/, Bytes /*newly_acknowledged*/) {}
  virtual void on_loss(Time /*now*/, LossSignal /*signal*/) {}
  /// Must move Decision::wake_at on. On the live clock `now` can be later than was asked.
  virtual void on_timer(Time /*now*/) {}

  /// A link event has changed the port's rate. A flow that was not limited stays so.
  void set_line_rate(Rate rate) {
    const bool limited = decision_.rate_bps < line_rate_;
    line_rate_ = rate.as_double();
    decision_.rate_bps = limited ? std::min(decision_.rate_bps, line_rate_) : line_rate_;
  }

  [[nodiscard]] const Decision& decision() const { return decision_; }

 protected:
  Decision& decide() { return decision_; }
  [[nodiscard]] double line_rate() const { return line_rate_; }

 private:
  double line_rate_;
  Decision decision_;
};

/// A congestion control algorithm with its settings, which stand under [cc.NAME] in a scenario.
class Algorithm {
 public:
  Algorithm() = default;
  Algorithm(const Algorithm&) = delete;
  Algorithm& operator=(const Algorithm&) = delete;
  virtual ~Algorithm() = default;

  virtual void declare(Settings& /*settings*/) {}

  /// The controller may refer to this algorithm's settings.
  [[nodiscard]] virtual std::unique_ptr<Controller> start_flow(const FlowContext& flow) const = 0;

  /// The receiver's default for the least time between CNPs; nothing if it should send none.
  [[nodiscard]] virtual std::optional<Time> cnp_interval() const { return std::nullopt; }
};

}  // namespace sluice
