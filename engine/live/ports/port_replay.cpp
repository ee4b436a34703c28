#include "engine/live/ports/port_replay.hpp"

#include <numeric>
#include <thread>

#include "engine/live/ports/device.hpp"
#include "engine/live/ports/device_pools.hpp"

namespace sluice {
namespace {

using WallClock = std::chrono::steady_clock;

/// Whatever comes back is thrown away, so that the far end is never held up.
void discard_arrivals(Device& device) {
  std::array<rte_mbuf*, 32> burst{};
  for (rte_mbuf* const mbuf : std::span(burst).first(device.is_up() ? device.receive(burst) : 0))
    (void)Frame(mbuf);
}

/// Returns false if it was told to stop.
bool send_when_possible(Device& device, DevicePools& pools, std::span<const std::uint8_t> bytes,
                        const std::function<bool()>& goes_on) {
  for (const WallClock::time_point start = WallClock::now(); goes_on();) {
    Frame copy = pools.copy_for_device(bytes);
    std::array one{copy.mbuf()};
    if (copy && device.is_up() && device.send(one) == 1) return copy.release() != nullptr;
    discard_arrivals(device);
    const WallClock::duration waited = WallClock::now() - start;
    if (waited > 10s) throw RunError(device.spec().name() + " has taken no frame for 10 s; is its link up?");
    if (waited < 100ms) continue;
    device.tend();
    std::this_thread::sleep_for(10ms);
  }
  return false;
}

}  // namespace

ReplayCounts replay_out_of(const std::string& device, std::vector<std::string> eal_arguments,
                           Bytes largest_frame, const FrameSource& next,
                           const std::function<bool()>& goes_on) {
  auto item = next();  // a file that is no capture is refused before any device is touched
  const std::array specs{DeviceSpec(device, largest_frame)};
  const DevicePools::Size size = DevicePools::Size::for_one_core(specs);
  EalOptions eal = eal_options_for(specs);
  eal.device_memory = size.memory();
  eal.extra_arguments = std::move(eal_arguments);
  start_eal(eal);
  DevicePools pools(size, Device::socket_of(specs[0]));
  Device port(specs[0], pools.receive_pool(), largest_frame);
  port.tend();

  ReplayCounts counts;
  std::optional<WallClock::time_point> start;
  std::vector<std::uint8_t> bytes;
  for (; item && goes_on(); item = next()) {
    const auto& [frame, link_type] = *item;
    if (link_type != LinkType::kEthernet || frame.size > largest_frame) {
      ++counts
            .skipped[link_type != LinkType::kEthernet ? "without an Ethernet header" : "too large for --mtu"];
      continue;
    }
    counts.padded += std::ssize(frame.bytes) < frame.size ? 1 : 0;
    bytes.assign(frame.bytes.begin(), frame.bytes.end());
    bytes.resize(static_cast<std::size_t>(std::max(frame.size, kSmallestFrame)));
    while (start && WallClock::now() - *start < frame.at && goes_on()) discard_arrivals(port);
    if (!send_when_possible(port, pools, bytes, goes_on)) break;
    if (!start) start = WallClock::now() - frame.at;
    ++counts.sent;
  }
  std::this_thread::sleep_for(200ms);  // for the ring to empty
  const DropCounts losses = port.losses();
  if (const std::int64_t lost = std::reduce(losses.begin(), losses.end()); lost > 0)
    counts.skipped["lost in the device, either way"] = lost;
  return counts;
}

}  // namespace sluice
