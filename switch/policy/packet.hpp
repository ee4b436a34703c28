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

struct QueueId {
  PortId port;
  Priority priority;
};

}  // namespace sluice
