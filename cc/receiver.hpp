// The receiver's part of congestion control: packets go in, and CNPs and notices to their senders come out.
#pragma once

#include <memory>
#include <optional>

#include "cc/flow.hpp"
#include "core/random.hpp"

namespace sluice {

/// Counts a receiver's flows from 0, in the order of on_flow().
using FlowId = std::uint32_t;

struct IncomingFlow {
  FlowIdentity identity;
  Time base_rtt;
  Bytes mtu;                         ///< payload in a full packet
  Bytes overhead;                    ///< what that takes on the wire besides
  std::optional<Time> cnp_interval;  ///< the least time between its CNPs; nothing if its sender wants none
  Time cnp_delay;                    ///< that the NIC takes to make one
};

struct ReceivedPacket {
  enum class Trimmed { kNo, kInFabric, kAtLastHop };

  Bytes payload = 0;
  bool is_marked = false;
  Trimmed trimmed = Trimmed::kNo;
  Tag tag{};  ///< with its controller's Needs::tags
};

/// What a receiver may read of its NIC, and do. It lasts as long as the Receiver.
class ReceiverAccess {
 public:
  ReceiverAccess() = default;
  ReceiverAccess(const ReceiverAccess&) = delete;
  ReceiverAccess& operator=(const ReceiverAccess&) = delete;
  virtual ~ReceiverAccess() = default;

  [[nodiscard]] virtual Time now() const = 0;
  /// Of all the NIC's ports that are up.
  [[nodiscard]] virtual Rate line_rate() const = 0;
  /// How many times the hosts' capacity exceeds the fabric's, where that is narrowest. At least 1.
  [[nodiscard]] virtual double oversubscription() const = 0;
  /// A stream of its own, which follows from the scenario's seed.
  virtual RandomStream& draws() = 0;

  /// Sets the one timer, or stops it with kNever. on_timer() is called once for it.
  virtual void wake_at(Time time) = 0;
  virtual void send_cnp(FlowId flow) = 0;
  /// Sends a small frame to Controller::on_notice(), in the class of CNPs. It can be lost.
  virtual void send_notice(FlowId flow, const Tag& content) = 0;
};

/// A NIC has one for all the flows of one algorithm, since they share its link.
class Receiver : public Traced {
 public:
  /// Before any other call about that flow.
  virtual void on_flow(FlowId /*flow*/, const IncomingFlow& /*incoming*/) {}
  /// Each data packet, also one that has come before.
  virtual void on_packet(FlowId /*flow*/, const ReceivedPacket& /*packet*/) {}
  virtual void on_notice(FlowId /*flow*/, const Tag& /*content*/) {}
  virtual void on_timer() {}
};

struct ReceiverTraits {
  bool only_marks = false;  ///< on_packet() gets only marked packets, which makes a run faster
  bool only_cnps = false;   ///< with that, it gets none of a flow whose controller wants no CNPs
};

/// A receiver with its settings, which stand under [receiver.NAME] in a scenario.
class ReceiverAlgorithm : public Component {
 public:
  /// The receiver may refer to this algorithm's settings.
  [[nodiscard]] virtual std::unique_ptr<Receiver> start_receiver(ReceiverAccess& access) const = 0;
  [[nodiscard]] virtual ReceiverTraits traits() const { return {}; }
};

}  // namespace sluice
