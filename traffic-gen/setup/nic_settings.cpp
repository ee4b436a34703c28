#include "traffic-gen/setup/nic_settings.hpp"

#include <fmt/format.h>

#include "cc/registry.hpp"
#include "core/error.hpp"

namespace sluice {

void NicSettings::declare(Settings& settings) {
  const kind::Integer dscp_range{0, 63};
  settings
      .add("mtu", mtu, kind::Integer{64, 9000},
           "Payload bytes in a full packet, a multiple of 4. Hardware offers 256, 512, 1024, 2048 and 4096.")
      .then([this] {
        if (mtu % 4 == 0) return;
        throw InputError(fmt::format("{} is not a multiple of 4; did you mean {}?", mtu, mtu / 4 * 4));
      });
  settings.add("transport", transport, Chosen<TransportKind>::Choices{},
               "How loss and reordering are repaired." + Registry<TransportKind>::summaries());
  constexpr const char* kPluginHint = " (one of your own needs --plugin)";
  settings.add_automatic("cc", cc, kind::Name{algorithm_names(), kPluginHint},
                         "The congestion controller; its settings go under cc.NAME. auto is nscc with mrc, "
                         "none on credits, and otherwise dcqcn.");
  settings.add_automatic("paths", paths, kind::Name{path_algorithm_names(), kPluginHint},
                         "How a packet's path is chosen; its settings go under paths.NAME. auto is the "
                         "controller if that picks paths, mrc with mrc, and otherwise single.");
  settings.add("receiver", receiver, kind::Name{receiver_algorithm_names(), kPluginHint},
               "What tells senders of congestion; its settings go under receiver.NAME. A controller that has "
               "a receiver of its own, such as rccc, uses that.");
  settings.add("routing", routing, kind::Choice<Routing>{"hash", "srv6"},
               "Whether switches hash the source port, or follow a route in the packet. srv6 needs mrc.");
  settings.add("qps", qps, kind::Integer{1, 128},
               "Queue pairs to each peer. Every message is split evenly over them. A job takes the most that "
               "any of its hosts has.");
  settings.add("ip", ip, kind::Choice<IpVersion>{"ipv4", "ipv6"}, "The IP version.");
  settings.add("vlan", vlan, kind::Integer{0, 4094},
               "Adds an 802.1Q tag with this VLAN, and the priority as PCP.");
  settings.add_automatic("dscp", dscp, dscp_range,
                         "Of data and ACKs. auto is 26 for priority 3, and otherwise 8 times the priority.");
  settings.add_automatic(
      "ack_every", ack_every, kind::Integer{1, 65536},
      "Ask for an ACK after this many packets, besides at the end of a message or of the window. auto is 16; "
      "or 1 with irn, or if the controller or path chooser needs feedback. With mrc, the receiver decides.");
  settings.add("window", window, kind::Size{1, kTiB},
               "Stop sending when this much payload is unacknowledged, whatever the controller allows.");
  settings
      .add("window_follows_rate", window_follows_rate, kind::Flag{},
           "The window is for the line rate, and shrinks with the controller's.")
      .only_if("there is a window", [this] { return window.has_value(); });
  settings.add("max_reads", max_reads, kind::Integer{1, 255},
               "With operation = read, the READs that may be outstanding on one queue pair.");
  settings.add(
      "base_rtt", base_rtt, kind::Choice<BaseRtt>{"path", "longest"},
      "The idle round trip that a controller scales by: that of the flow's own path, or the longest in its "
      "job, as the HPCC ns-3 simulator and htsim have it.");
  settings.add("least_base_rtt", least_base_rtt, kind::Duration{0ns, 60s},
               "A controller takes no shorter base round trip than this.");
  settings.add_automatic("timeout", timeout, kind::Duration{1us, kind::kLongestTime},
                         "Resend when an ACK that was asked for is this late. auto outlasts what a packet "
                         "can wait in the queues "
                         "of its path, except with irn, which has short timeouts.");
  settings.add("retry_limit", retry_limit, kind::Integer{0, 255},
               "The queue pair fails when this many resends in a row have timed out as well. With irn, only "
               "waits of 20 ms or more count.");
  settings.add_automatic("reorder_window", reorder_window, kind::Duration{100ns, kind::kLongestTime},
                         "With rc-ooo or mrc, a gap counts as loss after this long. auto outlasts the "
                         "difference between paths.");
  settings.add("nak_interval", nak_interval, kind::Duration{0ns, 1s},
               "With rc, a gap draws another NAK if packets still come this long after the last. The "
               "standard has only one.");
  settings.add("naks_draw_cnps", naks_draw_cnps, kind::Flag{},
               "With rc or irn, a NAK for a gap also counts as an ECN mark, so that the sender slows down.");
  settings.add("first_psn", first_psn, kind::Integer{0, kLow24Bits}, "The first packet's sequence number.");
  settings.add_automatic(
      "cnp_interval", cnp_interval, kind::Duration{0ns, 1s},
      "Least time between CNPs for one flow. auto is the controller's: for DCQCN 4us (nvidia), "
      "50us (paper) or 0 (ns3).");
  settings.add("cnp_delay", cnp_delay, kind::Duration{0ns, 1s},
               "Time that the receiver takes to make a CNP.");
  settings.add("cnp_priority", cnp_priority, kPriorityKind, "The queue and PCP of CNPs.");
  settings.add("cnp_dscp", cnp_dscp, dscp_range, "The DSCP of CNPs.");
  settings.add("acks_with_cnps", acks_with_cnps, kind::Flag{},
               "ACKs and NAKs take the queue and DSCP of CNPs, and so do not wait behind data. With mrc they "
               "always do.");
  scheduler.declare(settings);
  settings.add("receive_rate", receive_rate, kind::BitRate{},
               "A slow receiver takes data no faster than this, counted as on the wire.");
  settings.add("receive_buffer", receive_buffer, kind::Size{16 * kKiB, kGiB},
               "With so much of a priority waiting, a slow receiver pauses it, gives no credit, or drops.");
}

unsigned NicSettings::dscp_for(Priority priority) const {
  if (dscp) return static_cast<unsigned>(*dscp);
  return priority == 3 ? 26 : priority * 8;  // NVIDIA's convention for lossless RoCE
}

}  // namespace sluice
