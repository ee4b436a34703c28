#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "wire/roce_builder.hpp"

namespace sluice::test {

using ByteVector = std::vector<std::uint8_t>;

inline ByteVector from_hex(std::string_view hex) {
  ByteVector bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2) {
    bytes.push_back(static_cast<std::uint8_t>(std::stoi(std::string(hex.substr(at, 2)), nullptr, 16)));
  }
  return bytes;
}

inline RoceRoute route_between(HostId from, HostId to, unsigned dscp = 26) {
  return {.source = host_address(from), .destination = host_address(to), .dscp = dscp, .source_port = 50000};
}

/// A WRITE Middle, which is 58 bytes longer than its payload over IPv4, and 82 longer on the wire.
inline Frame data_frame(FramePools& pools, const RoceRoute& route, Bytes payload, Sequence psn = 0) {
  return RoceBuilder(route).header_only(
      pools, {.opcode = Opcode::kWriteMiddle, .psn = Psn(psn), .payload_size = payload});
}

inline std::optional<RocePacket> roce_in(const Frame& frame) {
  return RocePacket::parse(frame, parse_layout(frame.stored()));
}

}  // namespace sluice::test
