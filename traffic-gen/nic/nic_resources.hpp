#pragma once

#include "cc/receiver.hpp"
#include "traffic-gen/nic/stall_counters.hpp"
#include "traffic-gen/records/nic_counters.hpp"
#include "traffic-gen/setup/connection.hpp"
#include "wire/egress_port.hpp"
#include "wire/zeroed_frames.hpp"

namespace sluice {

class Requester;

/// The headers of the last run of packets. A NIC keeps only one, since it may have a thousand requesters.
struct RunTemplate {
  const Requester* owner = nullptr;
  RoceBuilder::HeaderTemplate headers{};
};

/// What a NIC lends to its queue pairs.
struct NicResources {
  FramePools& pools;
  std::span<EgressPort> ports;
  NicCounters& counters;
  const SourceRouter& source_router;
  const RandomStream& draws;
  ZeroedFrames* for_device;  ///< null unless the port is a device
  ConnectionDirectory& directory;
  ReceiverController& receiver;
  RunTemplate& run_template;
  bool takes_short_cuts;
};

/// Puts the ACKs or CNPs of one route in the port's queue.
class ControlSender {
 public:
  ControlSender(const RoceRoute& route, bool whole) : builder_(route), priority_(route.lane), whole_(whole) {}

  [[gnu::flatten]] void send(const NicResources& nic, Plane plane, const RoceHeaders& headers) const {
    if (!whole_) return send_header_only(nic, plane, headers);
    nic.ports[plane].enqueue(make_whole(nic, headers), priority_);
  }

  /// Nothing in it keeps `headers` in memory, so a caller's constants fold into the frame's layout.
  void send_header_only(const NicResources& nic, Plane plane, const RoceHeaders& headers) const {
    nic.ports[plane].enqueue(builder_.header_only(nic.pools, headers), priority_);
  }

 private:
  [[nodiscard, gnu::noinline]] Frame make_whole(const NicResources& nic, const RoceHeaders& headers) const {
    return builder_.whole(nic.pools, headers, [](auto /*no payload*/) {});
  }

  RoceBuilder builder_;
  Priority priority_;
  bool whole_;
};

}  // namespace sluice
