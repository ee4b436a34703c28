#pragma once

#include <optional>

#include "wire/format/address.hpp"
#include "wire/format/partition.hpp"
#include "wire/format/priority.hpp"
#include "wire/format/roce.hpp"

namespace sluice {

/// What wraps the transport headers.
struct Encapsulation {
  bool ipv6 = false;
  std::optional<int> vlan{};
  TelemetryShape telemetry{};
  bool source_route = false;

  /// From the start of the frame to the end of the BTH.
  [[nodiscard]] unsigned prefix_size() const {
    return kEthernetSize + (vlan ? kVlanTagSize : 0) + (telemetry.exists() ? telemetry.size() : 0) +
           (source_route ? kIpv6Size : 0) + (ipv6 ? kIpv6Size : kIpv4Size) + kUdpSize + kBthSize;
  }

  [[nodiscard]] Bytes frame_size(Opcode opcode, Bytes payload) const {
    return prefix_size() + extension_size(opcode) + (payload + 3) / 4 * 4 + kIcrcSize;
  }
};

/// Everything that stays the same in one direction of a queue pair.
struct RoceRoute {
  HostAddress source{};
  HostAddress destination{};
  Encapsulation encapsulation{};
  unsigned dscp = 0;
  Priority pcp = 0;
  std::uint16_t source_port = 0;
  std::uint32_t destination_qp = 0;
  PartitionKey partition = kDefaultPartition | kFullMember;
  Priority lane = 0;            ///< the queue at its sender
  std::uint32_t tag_owner = 0;  ///< see telemetry::SendersTag

  using Prefix = std::array<std::uint8_t, 256>;
  /// Its frames up to the end of the BTH, with zeros for all that differs between packets.
  [[nodiscard]] Prefix prefix() const;
};

/// Data has a source port from here up.
inline constexpr unsigned kFirstDynamicPort = 0xC000;

/// The UDP source port that Linux gives a connection without a flow label (rdma_calc_flow_label).
inline std::uint16_t source_port_for(std::uint32_t local_qp, std::uint32_t remote_qp) {
  std::uint64_t mixed = std::uint64_t{local_qp} * remote_qp;
  mixed ^= mixed >> 20U;
  mixed ^= mixed >> 40U;
  const std::uint64_t label = mixed & 0xFFFFFU;
  return static_cast<std::uint16_t>(kFirstDynamicPort | ((label & 0x3FFFU) ^ (label >> 14U)));
}

}  // namespace sluice
