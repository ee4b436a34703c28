// `sluice doctor --loop`: what crosses a cable between two devices of this process, and how fast.
#include <fmt/format.h>

#include <thread>

#include "core/quantity.hpp"
#include "engine/live/ports/device_port.hpp"
#include "engine/live/ports/diagnosis.hpp"
#include "engine/packet/lcores/eal.hpp"
#include "wire/format/neighbours.hpp"
#include "wire/format/pfc.hpp"
#include "wire/icrc.hpp"
#include "wire/pfc_frame.hpp"
#include "wire/roce_builder.hpp"

namespace sluice {
namespace {

using FrameBytes = std::vector<std::uint8_t>;

constexpr Bytes kLargestPayload = 4096;
constexpr Bytes kHeaders = 104;  ///< that a port's MTU allows for

struct Throughput {
  double gbps;  // of what arrived, on the wire
  std::int64_t lost;
};

/// One way along the cable.
class OneWay {
 public:
  OneWay(Device& from, Device& to, DevicePools& pools, Bytes payload) : from_(from), to_(to), pools_(pools) {
    FramePools frames(kSmallestFrame);
    const RoceRoute route{.source = host_address(0), .destination = host_address(1), .dscp = 26, .pcp = 3};
    roce_ = whole_bytes(
        RoceBuilder(route).header_only(frames, {.opcode = Opcode::kWriteMiddle, .payload_size = payload}));
  }

  [[nodiscard]] bool carries_roce() const { return carries_roce_; }

  Diagnosis examine_frames() {
    const HostAddress own = host_address(0);
    // A link may be slow to come up.
    if (!crosses(arp_request(own, own.ipv4, std::nullopt), 10s))
      return {subject(), "no frame arrives", "check the cable, and that both links are up"};
    if (!(carries_roce_ = crosses(roce_))) {
      return {subject(), fmt::format("small frames arrive, but RoCE frames of {} B do not", roce_.size()),
              to_.traits().is("mlx5")
                  ? "turn enable_roce off, since the NIC takes RoCE for itself; and raise the MTU of "
                    "anything between the two"
                  : "raise the MTU of anything between the two, and let it pass UDP port 4791"};
    }
    // A time of 0 pauses nobody, should the cable lead somewhere else.
    FrameBytes pause(kSmallestFrame);
    write_pfc(pause, own.mac, {.enabled = mask_of(3)});
    if (crosses(pause)) return {subject(), "RoCE and PFC frames leave and arrive"};
    tunnel_pause(pause);
    if (crosses(pause)) {
      return {subject(), "PFC frames are lost, but tunnelled ones arrive",
              R"(set pause = "tunnel" in the [[port]]; only Sluice's generator obeys those)"};
    }
    return {subject(), "neither PFC frames nor tunnelled ones arrive", "use other NICs for lossless runs"};
  }

  Diagnosis examine_rates() {
    const Throughput most = measure(kFastestLink);
    const Rate pace = std::max(Rate::mbps(static_cast<std::int64_t>(most.gbps * 250) + 1), kSlowestLink);
    const Throughput paced = measure(pace);
    const std::optional<Rate> link = from_.cable().rate();
    Diagnosis found{subject(),
                    fmt::format("one core sends and receives {:.3g} Gb/s of {} B frames with {}{}, losing "
                                "{}. Paced at {}, {:.1f}% of that rate arrives, and {} are lost",
                                most.gbps, roce_.size(), from_.traits().name,
                                link ? " on a link of " + format_rate(*link) : "", most.lost,
                                format_rate(pace), 100e9 * paced.gbps / pace.as_double(), paced.lost)};
    if (paced.lost > 0) {
      found.remedy =
          "nothing should be lost at that rate: check the cable and the NICs' error counters, and poll on an "
          "isolated core";
    } else if (link && most.gbps * 1e9 < link->as_double() / 4) {
      found.remedy =
          "that is under a quarter of the link's rate: check the PCIe slot's width and NUMA node, or keep "
          "the scenario's links below it";
    }
    return found;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::size_t kBurst = 32;

  [[nodiscard]] std::string subject() const {
    return fmt::format("{} > {}", from_.spec().name(), to_.spec().name());
  }

  /// Says how many copies the device took.
  std::int64_t send(const FrameBytes& frame, std::int64_t copies) {
    std::array<rte_mbuf*, kBurst> burst{};
    std::size_t made = 0;
    while (made < kBurst && static_cast<std::int64_t>(made) < copies &&
           (burst[made] = pools_.copy_for_device(frame).release()) != nullptr)
      ++made;
    const std::size_t taken = from_.is_up() ? from_.send(std::span(burst).first(made)) : 0;
    for (rte_mbuf* const mbuf : std::span(burst).subspan(taken, made - taken)) (void)Frame(mbuf);
    return static_cast<std::int64_t>(taken);
  }

  /// Polls once, and says how many copies came.
  std::int64_t receive(const FrameBytes& frame) {
    std::array<rte_mbuf*, 2 * kBurst> burst{};
    return std::ranges::count_if(std::span(burst).first(to_.receive(burst)), [&](rte_mbuf* mbuf) {
      const Frame arrived(mbuf);
      return arrived.size() >= std::ssize(frame) &&
             std::equal(frame.begin(), frame.begin() + kEthernetSize, arrived.data());
    });
  }

  bool crosses(const FrameBytes& frame, Clock::duration patience = 1s) {
    for (const Clock::time_point end = Clock::now() + patience; Clock::now() < end;) {
      from_.tend();
      to_.tend();
      send(frame, 1);
      std::this_thread::sleep_for(50ms);
      if (receive(frame) > 0) return true;
    }
    return false;
  }

  /// Sends for a while, as fast as the device takes frames but no faster than `pace`.
  Throughput measure(Rate pace) {
    constexpr auto kSending = 500ms;
    constexpr auto kQuiet = 50ms;
    const Bytes on_wire = wire_bytes(std::ssize(roce_));
    std::int64_t sent = 0;
    std::int64_t arrived = 0;
    const Clock::time_point start = Clock::now();
    Clock::duration last_arrival = kSending;
    for (Clock::duration now{}; now < last_arrival + kQuiet; now = Clock::now() - start) {
      if (const std::int64_t due = now < kSending ? pace.bytes_in(now) / on_wire - sent : 0; due > 0)
        sent += send(roce_, due);
      if (const std::int64_t came = receive(roce_); came > 0) {
        arrived += came;
        last_arrival = std::max(last_arrival, now);
      }
    }
    return {static_cast<double>(arrived * on_wire) * 8e-9 / to_seconds(last_arrival),
            std::max<std::int64_t>(sent - arrived, 0)};
  }

  Device& from_;
  Device& to_;
  DevicePools& pools_;
  FrameBytes roce_;
  bool carries_roce_ = false;
};

}  // namespace

std::vector<Diagnosis> examine_loop(const std::string& first, const std::string& second,
                                    std::vector<std::string> eal_arguments) {
  const auto frame_for = [](Bytes payload) { return payload + kHeaders + kEthernetSize + kVlanTagSize; };
  const std::array specs{DeviceSpec(first, frame_for(kLargestPayload)),
                         DeviceSpec(second, frame_for(kLargestPayload))};
  EalOptions eal = eal_options_for(specs);
  eal.device_memory = DevicePools::Size::for_one_core(specs).memory();
  eal.extra_arguments = std::move(eal_arguments);
  start_eal(eal);

  Bytes payload = kLargestPayload;
  const Bytes mtu = std::min(Device::largest_mtu_of(specs[0]), Device::largest_mtu_of(specs[1]));
  while (payload + kHeaders > mtu && payload > 256) payload /= 2;
  DevicePools pools(DevicePools::Size::for_one_core(specs), Device::socket_of(specs[0]));
  Device near(specs[0], pools.receive_pool(), frame_for(payload));
  Device far(specs[1], pools.receive_pool(), frame_for(payload));
  OneWay there(near, far, pools, payload);
  std::vector found{there.examine_frames(), OneWay(far, near, pools, payload).examine_frames()};
  if (there.carries_roce()) found.push_back(there.examine_rates());
  return found;
}

}  // namespace sluice
