#include <fmt/format.h>

#include <thread>

#include "core/quantity.hpp"
#include "engine/live/ports/device_port.hpp"
#include "engine/live/ports/diagnosis.hpp"
#include "engine/packet/lcores/eal.hpp"
#include "wire/format/neighbours.hpp"
#include "wire/format/pfc.hpp"
#include "wire/pfc_frame.hpp"

namespace sluice {
namespace {

constexpr const char* kNothingArrives = "no frame arrives";

/// Says whether a frame of the same kind came out at the other end.
bool crosses(Device& from, Device& to, DevicePools& pools, const Frame& frame) {
  const std::uint16_t ether_type = ethernet_of(frame.data()).type;

  // Up to four seconds, since a link may be slow to come up.
  for (int attempt = 0; attempt < 40; ++attempt) {
    from.tend();
    to.tend();
    Frame copy = pools.copy_for_device(frame.stored());
    std::array one{copy.mbuf()};
    if (copy && from.is_up() && from.send(one) == 1) (void)copy.release();
    std::this_thread::sleep_for(100ms);
    std::array<rte_mbuf*, 64> burst{};
    bool seen = false;
    for (rte_mbuf* const mbuf : std::span(burst).first(to.receive(burst))) {
      const Frame arrived(mbuf);
      seen |= arrived.size() >= kEthernetSize && ethernet_of(arrived.data()).type == ether_type;
    }
    if (seen) return true;
  }
  return false;
}

Diagnosis examine_direction(Device& from, Device& to, DevicePools& pools) {
  const std::string subject = fmt::format("{} > {}", from.spec().name(), to.spec().name());
  FramePools frames(kSmallestFrame);
  const HostAddress own = host_address(0);
  if (!crosses(from, to, pools, frames.copy_of(arp_request(own, own.ipv4, std::nullopt)))) {
    return {subject, kNothingArrives, "check the cable, and that both links are up"};
  }
  // A time of 0 pauses nobody, should the cable lead somewhere else.
  const Frame pause = build_pfc(frames, own.mac, {.enabled = mask_of(3)});
  if (crosses(from, to, pools, pause)) return {subject, "PFC frames leave and arrive"};
  tunnel_pause(pause.stored());
  if (crosses(from, to, pools, pause)) {
    return {subject, "PFC frames are lost, but tunnelled ones arrive",
            R"(set pause = "tunnel" in the [[port]]; only Sluice's generator obeys those)"};
  }
  return {subject, "neither PFC frames nor tunnelled ones arrive", "use other NICs for lossless runs"};
}

struct Throughput {
  double gbps;  // of what arrived, on the wire
  std::int64_t lost;
};

/// Sends full frames for a while, as fast as `from` takes them but no faster than `pace`.
Throughput measure_throughput(Device& from, Device& to, DevicePools& pools, Rate pace) {
  using Clock = std::chrono::steady_clock;
  std::vector<std::uint8_t> bytes = arp_request(host_address(0), host_address(0).ipv4, std::nullopt);
  // A broadcast would wake every host, were this not a loop.
  header_at<EthernetHeader>(bytes.data()).destination = host_address(1).mac;
  bytes.resize(kEthernetSize + 1500);
  const Bytes on_wire = wire_bytes(std::ssize(bytes));
  constexpr auto kSending = 500ms;
  constexpr auto kDraining = 50ms;

  std::int64_t sent = 0;
  std::int64_t arrived = 0;
  const Clock::time_point start = Clock::now();
  Clock::duration last_arrival = kSending;
  for (Clock::duration now{}; now < kSending + kDraining; now = Clock::now() - start) {
    std::array<rte_mbuf*, 32> burst{};
    const std::int64_t due = now < kSending ? pace.bytes_in(now) / on_wire - sent : 0;
    std::size_t made = 0;
    while (made < burst.size() && static_cast<std::int64_t>(made) < due &&
           (burst[made] = pools.copy_for_device(bytes).release()) != nullptr)
      ++made;
    const std::size_t taken = made > 0 ? from.send(std::span(burst).first(made)) : 0;
    sent += static_cast<std::int64_t>(taken);
    for (rte_mbuf* const mbuf : std::span(burst).subspan(taken, made - taken)) (void)Frame(mbuf);
    for (rte_mbuf* const mbuf : std::span(burst).first(to.receive(burst))) {
      if (Frame(mbuf).size() != std::ssize(bytes)) continue;
      ++arrived;
      last_arrival = std::max(last_arrival, now);
    }
  }
  return {static_cast<double>(arrived * on_wire) * 8e-9 / to_seconds(last_arrival), sent - arrived};
}

Diagnosis examine_rates(Device& from, Device& to, DevicePools& pools) {
  const Throughput most = measure_throughput(from, to, pools, kFastestLink);
  const Rate pace = std::max(Rate::mbps(static_cast<std::int64_t>(most.gbps * 250) + 1), kSlowestLink);
  const Throughput paced = measure_throughput(from, to, pools, pace);
  return {fmt::format("{} > {}", from.spec().name(), to.spec().name()),
          fmt::format("one core sends and receives {:.3g} Gb/s of 1514 B frames with {}, losing {}. Paced at "
                      "{}, {:.1f}% of that rate arrives, and {} are lost",
                      most.gbps, from.traits().name, most.lost, format_rate(pace),
                      100e9 * paced.gbps / pace.as_double(), paced.lost)};
}

}  // namespace

std::vector<Diagnosis> examine_loop(const std::string& first, const std::string& second,
                                    std::vector<std::string> eal_arguments) {
  constexpr Bytes kLargestFrame = 1518;
  const std::array specs{DeviceSpec(first, kLargestFrame), DeviceSpec(second, kLargestFrame)};
  const DevicePools::Size size{4U * Device::kRingSize, Device::kRingSize,
                               std::max(specs[0].mbuf_room(), specs[1].mbuf_room())};
  EalOptions eal = eal_options_for(specs);
  eal.device_memory = size.memory();
  eal.extra_arguments = std::move(eal_arguments);
  start_eal(eal);
  DevicePools pools(size, Device::socket_of(specs[0]));
  Device near(specs[0], pools.receive_pool(), kLargestFrame);
  Device far(specs[1], pools.receive_pool(), kLargestFrame);
  std::vector found{examine_direction(near, far, pools), examine_direction(far, near, pools)};
  if (found[0].finding != kNothingArrives) found.push_back(examine_rates(near, far, pools));
  return found;
}

}  // namespace sluice
