#pragma once

#include <functional>

#include "traffic-gen/setup/timers.hpp"
#include "traffic-gen/workload/messaging.hpp"
#include "wire/format/telemetry.hpp"

namespace sluice {

class StallCounters;

/// A requester sends data and a responder takes it, also under READ, where InfiniBand has the two words the
/// other way round. Data in the other direction has a connection of its own.
enum class Role { kRequester, kResponder };

/// One end's view of a connection: what a set-up exchange would have told it.
struct Connection {
  Role role;
  HostAddress local;
  HostAddress remote;
  std::uint32_t local_qp;
  std::uint32_t remote_qp;
  Rank peer;
  std::uint32_t channel;
  Priority priority;
  bool carries_data;  ///< frames are whole, not header-only
  const NicProfile* sender;
  const NicProfile* receiver;
  Time base_rtt;
  Time timeout;
  Time reorder_window;
  MessageClient* client;
  /// Towards a real NIC, WRITEs go to a registered buffer. Between Sluice's own, there is only WriteAddress.
  struct Region {
    std::uint32_t key;
    Bytes size;
  };
  std::optional<Region> region{};  ///< only if the other end is a real NIC
  HostId remote_host = 0;
  bool is_trimmed = false;          ///< switches trim its packets
  StallCounters* stalls = nullptr;  ///< of its rank; a requester needs one
  LaneMap lanes = kOwnLanes;
  PartitionKey partition = kDefaultPartition | kFullMember;
  std::uint32_t width = 1;       ///< the most links side by side on its way
  std::uint32_t plane_turn = 0;  ///< unless it sprays, it uses this plane, counting round
  bool may_be_slowed = false;    ///< by an event; see ConnectionDirectory::slowed_timers()
  RdmaOperation operation = RdmaOperation::kWrite;
  HostId local_host = 0;
  Time own_rtt{};      ///< base_rtt is one of these two
  Time longest_rtt{};  ///< in its job

  [[nodiscard]] Chosen<TransportKind> transport() const { return sender->settings.transport; }

  [[nodiscard]] FlowIdentity identity() const {
    return role == Role::kRequester ? FlowIdentity{local_host, remote_host, local_qp, priority}
                                    : FlowIdentity{remote_host, local_host, remote_qp, priority};
  }

  /// What a full packet in the middle of a message takes on the wire, besides its payload.
  [[nodiscard]] Bytes overhead() const {
    const Opcode opcode = data_opcode(transport()->framing_of(operation), false, false, false);
    return wire_bytes(sender->settings.encapsulation().frame_size(opcode, sender->settings.mtu)) -
           sender->settings.mtu;
  }

  [[nodiscard]] ChosenReceiver chosen_receiver() const {
    return sender->controllers_receiver().value_or(receiver->receiver);
  }
  [[nodiscard]] ReceiverTraits receiver_traits() const {
    const ReceiverAlgorithm* const own = sender->algorithm->receiver();
    return (own != nullptr ? own : receiver->receiver.algorithm.get())->traits();
  }
  [[nodiscard]] bool receiver_hears_all() const { return !receiver_traits().only_marks; }
  /// A real NIC wants CNPs, whatever the scenario's controller is.
  [[nodiscard]] bool receiver_hears_marks() const {
    return !receiver_traits().only_cnps || region || sender->algorithm->cnp_interval();
  }

  [[nodiscard]] std::uint32_t key() const {
    if (region) return region->key;
    return role == Role::kRequester ? remote_qp : local_qp;
  }

  /// Of data or ACKs from this end.
  [[nodiscard]] RoceRoute route() const {
    const NicSettings& settings = sender->settings;
    return {
        .source = local,
        .destination = remote,
        .encapsulation = settings.encapsulation(),
        .dscp = settings.dscp_for(priority),
        .pcp = priority,
        .source_port = source_port_for(local_qp, remote_qp),
        .destination_qp = remote_qp,
        .partition = partition,
        .lane = lanes[priority],
        .tag_owner = settings.telemetry.is_tagged
                         ? std::uint32_t{telemetry::hash_of_controller(settings.cc_name())} << 24U | local_qp
                         : 0};
  }

  /// The same, in the receiver's class for CNPs.
  [[nodiscard]] RoceRoute control_route() const {
    RoceRoute result = route();
    result.dscp = static_cast<unsigned>(receiver->settings.cnp_dscp);
    result.pcp = static_cast<Priority>(receiver->settings.cnp_priority);
    result.lane = lanes[result.pcp];
    return result;
  }

  [[nodiscard]] RoceRoute cnp_route() const {
    RoceRoute result = control_route();
    result.encapsulation = {result.encapsulation.ipv6, result.encapsulation.vlan};
    result.source_port = 0;  // as a ConnectX sends it
    return result;
  }

  [[nodiscard]] RoceRoute notice_route() const {
    RoceRoute result = cnp_route();
    result.encapsulation.telemetry.is_tagged = true;
    return result;
  }
};

/// A WRITE's virtual address names the message and the place in it; its immediate data repeats the tag.
struct WriteAddress {
  static constexpr std::uint64_t of(std::uint32_t tag, Bytes offset) {
    return (std::uint64_t{tag} << (64 - kTagBits)) + static_cast<std::uint64_t>(offset);
  }
  static constexpr std::uint32_t tag(std::uint64_t address) {
    return static_cast<std::uint32_t>(address >> (64 - kTagBits));
  }
  static constexpr Bytes offset(std::uint64_t address) {
    return static_cast<Bytes>(address % kLargestMessage);
  }
};

/// A NIC has one port in each plane of the fabric.
using Plane = PortId;
using PlaneMask = unsigned;
inline constexpr Plane kMostPlanes = 16;

/// The SRv6 address for one of the paths to a host. Any number names some path.
using SourceRouter = std::function<Ipv6Address(HostId to, Plane plane, std::uint32_t path)>;

/// Tells a NIC what a QP number stands for, the first time that it is used.
class ConnectionDirectory {
 public:
  virtual ~ConnectionDirectory() = default;
  virtual std::optional<Connection> connection_of(std::uint32_t local_qp) = 0;
  /// A slowed link makes packets wait longer. An end asks for these before it takes one for lost.
  virtual Timers slowed_timers(std::uint32_t /*local_qp*/, Time /*now*/) { return {}; }
};

}  // namespace sluice
