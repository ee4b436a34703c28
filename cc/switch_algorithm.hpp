// The interface of an algorithm in the switch. It is the one header that such a plugin needs.
// The algorithm reads no clock and touches no frame, so it runs unchanged on both clocks.
#pragma once

#include <span>
#include <stdexcept>

#include "cc/registry.hpp"
#include "core/ports.hpp"

namespace sluice {

struct SwitchPacket {
  Time now{};
  Bytes size = 0;
  Priority priority = 0;
  PortId ingress = kNoPort;
  PortId egress = kNoPort;  ///< once it is chosen
  EdgeId source_edge = kNotAnEdge;
  EdgeId destination_edge = kNotAnEdge;
  std::uint32_t destination = 0;  ///< a host's number
  std::uint64_t flow = 0;         ///< a hash of its addresses and UDP ports, the same in every switch
  std::uint64_t hash = 0;         ///< likewise, but this switch's own, as ECMP uses it
  std::uint64_t queue_pair = 0;   ///< a hash that all of one's packets share, even if their NIC sprays them
  std::uint32_t psn = 0;          ///< its sequence number, which has 24 bits
  bool is_data = false;           ///< RoCE, and no ACK or CNP
  bool is_marked = false;         ///< with CE, by an earlier switch
  Tag tag{};                      ///< with SwitchTraits::tags. Changes travel on with the packet
  /// Of data whose controller has Needs::tags. Changes travel on too, and come back with the ACK.
  std::optional<Tag> senders_tag{};

  [[nodiscard]] PortId ecmp_port(std::span<const PortId> ports) const {
    return ports[reduce_to(hash, static_cast<std::uint32_t>(ports.size()))];
  }
};

/// The shortest paths from one switch to an edge.
class Route {
 public:
  explicit Route(std::span<const PortId> ports, std::span<const double> capacities_bps = {},
                 std::uint16_t paths = 0)
      : ports_(ports), capacities_bps_(capacities_bps), paths_(paths) {}

  [[nodiscard]] std::span<const PortId> ports() const { return ports_; }

  // These two need SwitchTraits::weighs_routes.

  /// For each of those ports: what can get there through it.
  [[nodiscard]] std::span<const double> capacities_bps() const { return weighed().capacities_bps_; }
  /// The numbers below this name all the paths. A switch takes `ports()[number % ports().size()]`, and passes
  /// `number / ports().size()` on.
  [[nodiscard]] std::uint16_t paths() const { return weighed().paths_; }

 private:
  [[nodiscard]] const Route& weighed() const {
    if (paths_ == 0) throw std::logic_error("a route's capacities and paths need the trait weighs_routes");
    return *this;
  }

  std::span<const PortId> ports_;
  std::span<const double> capacities_bps_;
  std::uint16_t paths_;
};

/// What an algorithm may read of its switch, and do to it. It lasts as long as the SwitchLogic.
class SwitchAccess {
 public:
  SwitchAccess() = default;
  SwitchAccess(const SwitchAccess&) = delete;
  SwitchAccess& operator=(const SwitchAccess&) = delete;
  virtual ~SwitchAccess() = default;

  [[nodiscard]] virtual Time now() const = 0;
  /// A stream of its own, which follows from the scenario's seed.
  virtual RandomStream& draws() = 0;
  /// The setting switch.flowlet_gap.
  [[nodiscard]] virtual Time flowlet_gap() const = 0;

  /// Its own number, or kNotAnEdge.
  [[nodiscard]] virtual EdgeId edge() const = 0;
  [[nodiscard]] virtual EdgeId edge_count() const = 0;
  /// It holds until the call into the algorithm returns.
  [[nodiscard]] virtual Route route(EdgeId to) const = 0;

  [[nodiscard]] virtual PortId port_count() const = 0;
  [[nodiscard]] virtual Rate rate(PortId port) const = 0;
  /// The longest of the flows that may cross the port, on an idle fabric.
  [[nodiscard]] virtual Time base_rtt(PortId port) const = 0;
  /// In all priorities.
  [[nodiscard]] virtual Bytes port_queued(PortId port) const = 0;
  [[nodiscard]] virtual Bytes queued(QueueId queue) const = 0;
  /// Since the start.
  [[nodiscard]] virtual Bytes sent(QueueId queue) const = 0;
  /// By the neighbour, or for want of credit.
  [[nodiscard]] virtual bool is_paused(QueueId queue) const = 0;

  /// Sets the one timer, or stops it with kNever. on_timer() is called once for it.
  virtual void wake_at(Time time) = 0;

  // These take effect when the call into the algorithm has returned, and after the packet that it was about.

  /// The packets held under that key join their queues, in the order in which they came.
  virtual void release(std::uint64_t key) = 0;
  /// Sends a small frame to on_notice() in another edge, in the class of CNPs. Like any frame, it takes its
  /// time and can be lost. It needs SwitchTraits::sends_notices.
  virtual void send_notice(EdgeId to, const Tag& content) = 0;
  /// Likewise to Controller::on_notice(), once, in on_packet() of a packet with a senders_tag. It needs
  /// SwitchTraits::notifies_senders.
  virtual void notify_sender(const Tag& content) = 0;
};

/// An algorithm's state in one switch, which all its parts share. The first four calls are made only if its
/// traits claim them.
class SwitchLogic : public Traced {
 public:
  /// One of `ports`, which are at least two. Only RoCE comes here; other frames are hashed.
  virtual PortId choose(SwitchPacket& packet, std::span<const PortId> ports) {
    return packet.ecmp_port(ports);
  }

  // `free` is what the shared pool has left, and `usual` the dynamic threshold.

  /// What one ingress port and lossless priority may hold beyond switch.reserved, before it is paused.
  virtual Bytes pause_threshold(QueueId /*ingress*/, Bytes /*free*/, Bytes usual) { return usual; }
  /// The longest that the packet's lossy queue may be and still take it.
  virtual Bytes drop_threshold(const SwitchPacket& /*packet*/, Bytes /*free*/, Bytes usual) { return usual; }

  /// Whether to mark the frame that leaves that queue with `queued` bytes behind it; or, with switch.ecn.at =
  /// "enqueue", that joins it behind so many. It is not asked while there are none.
  virtual bool marks(QueueId /*queue*/, Bytes /*queued*/) { return false; }

  /// Each RoCE packet, once its port is chosen. To hold it, return a key for SwitchAccess::release(). A held
  /// packet has its space in the buffer, and so can cause pauses.
  virtual std::optional<std::uint64_t> on_packet(SwitchPacket& /*packet*/) { return std::nullopt; }
  /// `from` is kNotAnEdge if that switch has no hosts.
  virtual void on_notice(EdgeId /*from*/, const Tag& /*content*/) {}
  virtual void on_timer() {}
};

/// What an algorithm does and needs. Only `longest_hold` may depend on its settings.
struct SwitchTraits {
  // The first of these three that it has is the setting that chooses it. With none, that is switch.logic.
  bool balances = false;         ///< switch.balance
  bool sets_thresholds = false;  ///< switch.buffer_policy
  bool marks = false;            ///< switch.marking

  // Of a balancer, for checks and findings.
  bool sprays = false;          ///< it moves a flow from port to port, packet by packet
  bool moves_flowlets = false;  ///< it moves a flow only after a gap of switch.flowlet_gap
  bool avoids_queues = false;   ///< it prefers the ports with less load

  // With either of these two, every switch must run it, and no other algorithm that has one.
  bool tags = false;
  bool sends_notices = false;

  bool notifies_senders = false;
  bool weighs_routes = false;
  /// To hold a packet for longer ends the run. Automatic timeouts allow for it. At most 100 ms.
  Time longest_hold{};
};

/// An algorithm in the switch, with its settings. Those stand in a table that is named after the setting that
/// chooses it, such as [balance.NAME].
class SwitchAlgorithm : public Component {
 public:
  /// The logic may refer to this algorithm's settings.
  [[nodiscard]] virtual std::unique_ptr<SwitchLogic> start_switch(SwitchAccess& access) const = 0;
  [[nodiscard]] virtual SwitchTraits traits() const = 0;
};

}  // namespace sluice
