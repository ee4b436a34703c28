// The congestion controller interface: events go in, a rate and a window come out.
// A controller reads no clock and sees no frame, so it runs unchanged on both clocks.
#pragma once

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <span>

#include "cc/path_chooser.hpp"
#include "core/units.hpp"

namespace sluice {

class ReceiverAlgorithm;
class SwitchAlgorithm;

/// What a controller knows of its flow from the start.
struct FlowContext {
  Rate line_rate;
  Time base_rtt;  ///< on an idle fabric: of its own path, unless nic.base_rtt is "longest"
  Bytes mtu;      ///< payload in a full packet
  bool trims =
      false;  ///< the fabric cuts this flow's packets short when it has no room, and does not drop them
  FlowIdentity identity{};
  Time own_base_rtt{};             ///< of its own path in any case
  Time timeout{};                  ///< of its transport
  Bytes overhead = 0;              ///< what a full packet takes on the wire besides its payload
  std::uint32_t width = 1;         ///< the most links that lie side by side on its way
  RandomStream draws{0};           ///< its own, which follows from the scenario's seed
  SenderAccess* access = nullptr;  ///< its size and the bytes left. The first message comes after the start
};

/// What one switch wrote into a packet as that left it.
struct Hop {
  double rate_bps;
  Bytes queued;  ///< behind the packet
  // Counters that wrap. Compare two readings of the same port with the calls below.
  std::uint32_t clock;
  std::uint32_t sent;

  static constexpr Bytes kClockUnit = 8;  ///< it ticks once in the time that this many bytes take
  static constexpr unsigned kClockBits = 22;
  static constexpr Bytes kSentUnit = 128;
  static constexpr unsigned kSentBits = 18;

  [[nodiscard]] double seconds_since(const Hop& before) const {
    return ((clock - before.clock) % (1U << kClockBits)) * (8.0 * kClockUnit) / rate_bps;
  }
  /// On the wire, by all flows.
  [[nodiscard]] Bytes sent_since(const Hop& before) const {
    return ((sent - before.sent) % (1U << kSentBits)) * kSentUnit;
  }
};

/// Sizes are payload.
struct Ack {
  Bytes newly_acknowledged = 0;
  Bytes total_acknowledged = 0;
  Bytes total_sent = 0;  ///< each byte once
  Bytes in_flight = 0;
  // These need Needs::feedback.
  std::optional<Time> rtt{};           ///< absent if a resend makes it ambiguous
  Bytes marked = 0;                    ///< the size of the packet that drew it, if that had a CE mark
  std::span<const Hop> hops{};         ///< with Needs::telemetry
  std::optional<Tag> tag{};            ///< with Needs::tags: that packet's, as the switches left it
  std::optional<PathFeedback> path{};  ///< if the flow is sprayed: that packet's entropy and round trip
};

struct SentPacket {
  Bytes payload = 0;
  Bytes on_wire = 0;
  bool is_resend = false;
  Tag tag{};  ///< for the controller to fill. Switches and the receiver see it
};

struct Loss {
  enum class Signal { kReported, kTimeout, kTrimmed };

  Signal signal;
  Bytes size;  ///< of what is known to be lost
  Bytes in_flight;
};

/// The NIC reads this after every call into the controller. A rate or window that is not above 0 ends the
/// run.
struct Decision {
  double rate_bps;  ///< on the wire, so headers count; the line rate or more means no pacing
  double window_bytes = std::numeric_limits<double>::infinity();  ///< payload sent and not yet acknowledged
  Time wake_at = kNever;                                          ///< when to call on_timer()
  Bytes wake_after_bytes =
      std::numeric_limits<Bytes>::max();  ///< likewise on_bytes_sent(), as a running total
  /// Pace as the HPCC ns-3 simulator does: a send time stands once it is set, and a flow that had to wait for
  /// the port does not make the time up. Otherwise a higher rate brings the pending send forward.
  bool rigid_pacing = false;
  /// Send nothing, not even again, whatever the window. The controller has to see that this ends.
  bool holds = false;
};

/// The sender's side of one queue pair.
class Controller : public Traced {
 public:
  explicit Controller(const FlowContext& flow)
      : line_rate_(flow.line_rate.as_double()), decision_{.rate_bps = line_rate_} {}

  /// `total_bytes_sent` counts wire bytes since the flow began, retransmissions included.
  virtual void on_cnp(Time /*now*/, Bytes /*total_bytes_sent*/) {}
  virtual void on_bytes_sent(Time /*now*/, Bytes /*total_bytes_sent*/) {}
  virtual void on_ack(Time /*now*/, const Ack& /*ack*/) {}
  virtual void on_loss(Time /*now*/, const Loss& /*loss*/) {}
  /// Must move Decision::wake_at on. On the live clock `now` can be later than was asked.
  virtual void on_timer(Time /*now*/) {}
  /// The flow has been given so much more to send.
  virtual void on_message(Time /*now*/, Bytes /*size*/) {}
  /// Each data packet, with Needs::tags.
  virtual void on_send(Time /*now*/, SentPacket& /*packet*/) {}
  /// From its receiver, or from a switch.
  virtual void on_notice(Time /*now*/, const Tag& /*content*/) {}
  /// Its algorithm's settings have changed in mid-run.
  virtual void on_new_settings() {}

  // With Needs::picks_paths, it is the flow's PathChooser too, in each plane.
  virtual Entropy choose_path(Time /*now*/, PortId /*plane*/) { return 0; }
  virtual void on_path_feedback(Time /*now*/, PortId /*plane*/, const PathFeedback& /*feedback*/) {}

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
  /// What the line rate sends in that time.
  [[nodiscard]] double bytes_in(Time time) const { return line_rate_ / 8 * to_seconds(time); }

 private:
  double line_rate_;
  Decision decision_;
};

/// For settings whose default follows from the line rate.
inline double bps_or(const std::optional<Rate>& rate, double otherwise) {
  return rate ? rate->as_double() : otherwise;
}

inline void declare_min_rate(Settings& settings, std::optional<Rate>& rate) {
  settings.add_automatic("min_rate", rate, kind::BitRate{Rate::bps(Rate::kSlowestBps)},
                         "No cut goes below this. auto is 1% of the line rate.");
}

/// For rules that act once a round trip: one ends when data that was sent after its start is acknowledged.
class RoundTrip {
 public:
  [[nodiscard]] bool is_over(const Ack& ack) const { return ack.total_acknowledged > sent_at_start_; }
  [[nodiscard]] bool is_first() const { return sent_at_start_ == 0; }
  void restart(const Ack& ack) { sent_at_start_ = ack.total_sent; }

 private:
  Bytes sent_at_start_ = 0;
};

/// The values of switch.ecn.profile.
enum class Marking : std::uint8_t { kDcqcn, kDctcp, kDcqcnPaper, kNscc };
inline constexpr std::size_t kMarkings = 4;

/// What a controller asks of the NICs and switches.
struct Needs {
  bool feedback = false;  ///< round-trip times and marks with its ACKs, and by default an ACK for each packet
  bool telemetry = false;  ///< and each switch's Hop, which takes a flow that keeps to one path
  bool marks = false;      ///< it slows down for the marks in that feedback, so `check` and `tune` see to ECN
  Marking marking = Marking::kDcqcn;  ///< if it heeds marks or CNPs: how switches mark unless told otherwise
  bool slows_down = true;    ///< it ever limits a sender, so a run in which it did not says nothing about it
  bool tags = false;         ///< each packet carries a Tag, in 24 more bytes
  bool picks_paths = false;  ///< unless nic.paths names a chooser
  bool marks_if_oversubscribed = false;  ///< like `marks`, but only in an oversubscribed fabric

  bool operator==(const Needs&) const = default;
};

/// A congestion control algorithm with its settings, which stand under [cc.NAME] in a scenario.
class Algorithm : public Component {
 public:
  /// The controller may refer to this algorithm's settings.
  [[nodiscard]] virtual std::unique_ptr<Controller> start_flow(const FlowContext& flow) const = 0;
  [[nodiscard]] virtual Needs needs() const { return {}; }
  /// The receiver's default for the least time between CNPs; nothing if it should send none.
  [[nodiscard]] virtual std::optional<Time> cnp_interval() const { return std::nullopt; }

  // Its parts in other nodes, which come with it. They are usually its members, and share its settings.

  /// It takes the place of nic.receiver for this algorithm's flows.
  [[nodiscard]] virtual const ReceiverAlgorithm* receiver() const { return nullptr; }
  /// Every switch runs it, and it gets the tags of this algorithm's packets only. It cannot balance.
  [[nodiscard]] virtual const SwitchAlgorithm* switch_part() const { return nullptr; }

  /// The settings that `sluice tune` varies unless it is told which, each as KEY=LOW..HIGH.
  [[nodiscard]] virtual std::vector<std::string> tunables() const { return {}; }
};

}  // namespace sluice
