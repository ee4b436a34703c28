#pragma once

#include "switch/policy/route_table.hpp"
#include "wire/format/priority.hpp"
#include "wire/format/roce.hpp"

namespace sluice {

/// What the pipeline knows of a frame besides its bytes. Each stage adds to it.
struct Metadata {
  Time now;
  Layout layout;
  Priority priority;  ///< whoever rewrites the DSCP or the tag must set it anew
  PortId ingress;
  PortId egress = kNoPort;
};

/// A frame in the pipeline, as a policy sees it.
struct Packet : Metadata {
  FrameView frame;

  [[nodiscard]] bool is_roce() const { return layout.bth != 0; }
  /// Of RoCE.
  [[nodiscard]] const Bth& bth() const { return bth_of(frame.data(), layout); }
};

/// Generators look for each other with empty WRITEs, and how many they send is a matter of chance.
inline bool is_probe(const Packet& packet) {
  const std::optional<RocePacket> roce = RocePacket::parse(packet.frame, packet.layout);
  return roce && roce->is_probe();
}

}  // namespace sluice
