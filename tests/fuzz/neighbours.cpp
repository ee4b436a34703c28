// What a routed switch's neighbours say to the switch itself: ARP, neighbour discovery, ICMP and LLDP.
#include <sanitizer/asan_interface.h>

#include <nlohmann/json.hpp>

#include "engine/packet/fabric.hpp"
#include "switch/policy/agents/lldp_agent.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/targets.hpp"
#include "wire/format/icmp.hpp"
#include "wire/format/lldp_text.hpp"

namespace sluice::fuzz {
namespace {

/// Chance would seldom get past them.
void mend_checksums(std::span<std::uint8_t> frame) {
  const Layout layout = parse_layout(frame);
  if (!layout.is_ip()) return;
  const IpPacket packet({frame, std::ssize(frame)}, layout);
  if (!packet.is_v6()) {
    auto& ip = header_at<Ipv4Header>(frame.data(), layout.ip);
    ip.checksum = 0;
    if (layout.ip + ip.size() <= frame.size())
      ip.checksum = checksum_for(sum_of_words(frame.subspan(layout.ip, ip.size())));
  }
  if (!packet.is_sound() || packet.payload().size() < sizeof(Be32) || layout.ports != 0) return;
  auto& checksum =
      header_at<Be16>(frame.data(), static_cast<std::size_t>(packet.payload().data() - frame.data()) + 2);
  checksum = 0;
  checksum = icmp_checksum(packet.payload(), packet.source(), packet.destination());
}

}  // namespace

/// Each frame has two bytes in front: its port in bit 0, whether to leave its checksums in bit 1, and a wait
/// in the rest; then its length.
void feed_neighbours(std::string_view input) {
  static const Experiment experiment = load_small(R"(
    topology.hosts = 2
    port = [{ host = 0, switch_device = "a", switch_ip = "10.0.1.254/24", switch_ipv6 = "fd00:1::fe/64" },
            { host = 1, switch_device = "b", switch_ip = "10.0.2.254/24", switch_ipv6 = "fd00:2::fe/64" }])")
                                           .experiments.front();
  Fabric fabric(experiment, {.nodes = {.part = {.on_real_ports = true}}});
  Switch& device = fabric.switch_at(2);
  device.change_agent<LldpAgent>([](LldpAgent& lldp) { lldp.set_carrier(0, true, {}); });
  Time now{};
  for (Departures departures; input.size() > 2;) {
    const auto flags = static_cast<std::uint8_t>(input[0]);
    const std::string_view bytes =
        input.substr(2, std::max<std::size_t>(static_cast<std::uint8_t>(input[1]), 1));
    input.remove_prefix(2 + bytes.size());
    Frame frame = fabric.pools().copy_of({reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()});
    ASAN_POISON_MEMORY_REGION(frame.data() + bytes.size(), frame.mbuf()->buf_len - bytes.size());
    if ((flags & 2U) == 0) mend_checksums(frame.stored());
    const auto port = static_cast<PortId>(flags & 1U);
    frame.set_tag({port, false});
    const Window window{now, now + 1ms + (flags >> 2U) * 2s};
    device.poll(std::array{TimedFrame(now, std::move(frame), port)}, window, departures);
    free_frames(std::exchange(departures, {}));
    now = window.until;
  }
  for (const PortDetail& port : fabric.take_record({.stopped_at = now}).port_details) {
    for (const LldpNeighbour& each : port.lldp.neighbours) {
      // The library refuses text that is not UTF-8.
      const std::string text =
          lldp_json(each.said).dump() + describe_sender(each.said) + lldp_details(each.said);
      require(text.find_first_of("\x1b\r") == std::string::npos,
              "a neighbour's text could drive the terminal");
    }
  }
  require(fabric.pools().frames_in_use() == 0, "frames have leaked");
}

}  // namespace sluice::fuzz
