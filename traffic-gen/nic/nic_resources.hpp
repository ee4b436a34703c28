#pragma once

#include "traffic-gen/nic/stall_counters.hpp"
#include "traffic-gen/records/nic_counters.hpp"
#include "traffic-gen/setup/connection.hpp"
#include "wire/egress_port.hpp"
#include "wire/port/notice_budget.hpp"
#include "wire/zeroed_frames.hpp"

namespace sluice {

class Receivers;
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
  Receivers& receivers;
  RunTemplate& run_template;
  int& waiting_flows;  ///< requesters with data to send
  NoticeBudget& notice_budget;
  bool takes_short_cuts;

  /// The first port's, if none is up.
  [[nodiscard]] Rate rate_of_working_ports() const {
    std::int64_t total = 0;
    for (const EgressPort& port : ports) total += port.is_up() ? port.rate().in_bps() : 0;
    return total > 0 ? Rate::bps(total) : ports[0].rate();
  }

  /// It charges for the smallest frame, so that an answer to every packet is never too much.
  [[nodiscard]] bool admits_notice(Time now) const {
    return notice_budget.admits(wire_bytes(kSmallestFrame), rate_of_working_ports(), now);
  }
};

/// Puts the ACKs, CNPs or notices of one route in the port's queue.
class ControlSender {
 public:
  ControlSender(const RoceRoute& route, bool whole) : builder_(route), priority_(route.lane), whole_(whole) {}

  [[gnu::flatten]] void send(const NicResources& nic, Plane plane, const RoceHeaders& headers) const {
    nic.ports[plane].enqueue(builder_.make(nic.pools, headers, whole_, [](auto /*no payload*/) {}),
                             priority_);
  }

  void send_notice(const NicResources& nic, Plane plane, std::uint16_t source_port,
                   const Tag& content) const {
    const RoceExtras extras{.source_port = source_port, .tag = content};
    send(nic, plane, {.opcode = Opcode::kNotice, .extras = &extras});
  }

  /// Nothing in it keeps `headers` in memory, so a caller's constants fold into the frame's layout.
  void send_header_only(const NicResources& nic, Plane plane, const RoceHeaders& headers) const {
    nic.ports[plane].enqueue(builder_.header_only(nic.pools, headers), priority_);
  }

 private:
  RoceBuilder builder_;
  Priority priority_;
  bool whole_;
};

}  // namespace sluice
