#pragma once

#include "traffic-gen/workload/frame_size.hpp"
#include "traffic-gen/workload/host_list.hpp"
#include "wire/port/scheduler_settings.hpp"

namespace sluice {

/// The [test] section of a scenario, for `sluice test`.
struct TestSettings {
  std::optional<std::vector<HostId>> hosts;
  Priority priority = 3;
  Priority lossy_priority = 0;
  std::optional<std::vector<Bytes>> frame_sizes;
  std::optional<Time> duration;
  Bytes largest_buffer = 128 * kMiB;
  Time longest_wait = 5s;

  void declare(Settings& settings) {
    settings.add_automatic("hosts", hosts, kind::HostList{},
                           "Whose cables to test. auto is all that have a device, or else the first four.");
    settings.add("priority", priority, kPriorityKind, "The priority that should be lossless.");
    settings.add("lossy_priority", lossy_priority, kPriorityKind, "One that should be lossy.");
    settings.add_automatic(
        "frame_sizes", frame_sizes, kind::ListOf<Bytes, kind::FrameSize>{},
        "For throughput, latency and bursts, with the FCS. auto is those of RFC 2544, and that "
        "of a full packet of nic.mtu.");
    settings.add_automatic(
        "duration", duration, kind::Duration{10us, 600s},
        "Of a trial at a steady rate. auto is 1s, or 20,000 frames on the virtual clock. RFC "
        "2544 asks for 60s.");
    settings.add("largest_buffer", largest_buffer, kind::Size{64 * kKiB, 4 * kGiB},
                 "A search for the end of a buffer gives up here.");
    settings.add("longest_wait", longest_wait, kind::Duration{1ms, 600s},
                 "For a watchdog to act, a NIC to time out, or its rate to recover.");
  }
};

}  // namespace sluice
