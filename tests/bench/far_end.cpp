#include <fmt/format.h>
#include <rte_mbuf.h>

#include <iostream>
#include <list>
#include <thread>

#include "core/error.hpp"
#include "core/random.hpp"
#include "engine/live/ports/device.hpp"
#include "engine/live/ports/device_port.hpp"
#include "tests/bench/instruments.hpp"
#include "tests/support/bytes.hpp"
#include "tests/support/frames.hpp"
#include "wire/format/lldp.hpp"

namespace sluice::bench {
namespace {

using Clock = std::chrono::steady_clock;
constexpr Bytes kLargestFrame = 4218;

/// Some devices, with their links up.
class FarEnd {
 public:
  explicit FarEnd(std::span<const std::string> texts) {
    std::vector<DeviceSpec> specs;
    for (const std::string& text : texts) specs.emplace_back(text, kLargestFrame);
    const DevicePools::Size size = DevicePools::Size::for_one_core(specs);
    EalOptions eal = eal_options_for(specs);
    eal.device_memory = size.memory();
    start_eal(eal);
    pools_ = std::make_unique<DevicePools>(size, SOCKET_ID_ANY);
    frames_ = std::make_unique<FramePools>(kLargestFrame);
    for (const DeviceSpec& spec : specs) {
      Device& device = devices_.emplace_back(spec, pools_->receive_pool(), kLargestFrame);
      ports_.push_back(std::make_unique<DevicePort>(device, *pools_, DevicePort::Config{}));
      for (int tries = 0; !device.tend(); std::this_thread::sleep_for(100ms)) {
        if (++tries == 200) throw RunError("no peer came");
      }
    }
  }

  Device& first_device() { return devices_.front(); }
  /// Whether the next frame has come. The switch's own LLDP does not count.
  bool has_received(std::size_t port) {
    std::array<TimedFrame, 1> one;
    return ports_[port]->receive(one) > 0 && !is_lldp(one[0].claim().data());
  }
  void send(const RoceRoute& route, const RoceHeaders& headers) {
    std::array one{TimedFrame({}, RoceBuilder(route).header_only(*frames_, headers), 0)};
    if (ports_[0]->send(one) == 0) free_frames(one);
  }

 private:
  std::unique_ptr<DevicePools> pools_;
  std::unique_ptr<FramePools> frames_;
  std::list<Device> devices_;
  std::vector<std::unique_ptr<DevicePort>> ports_;
};

}  // namespace

void time_round_trips(std::span<const std::string> devices) {
  FarEnd far(devices);
  std::this_thread::sleep_for(500ms);  // until the forwarder has seen the links too
  std::vector<double> times_us;
  for (const Clock::time_point end = Clock::now() + 2s; Clock::now() < end;) {
    const Clock::time_point sent = Clock::now();
    far.send(test::route_between(0, 1), {.opcode = Opcode::kWriteMiddle, .payload_size = 4});
    while (!far.has_received(1)) {
      if (Clock::now() > sent + 1s) throw RunError("a frame was lost");
    }
    times_us.push_back(std::chrono::duration<double, std::micro>(Clock::now() - sent).count());
    // An irregular pause, so that frames come at every point of the forwarder's loop.
    while (Clock::now() < sent + 20us + 1ns * (mix_bits(times_us.size()) % 10'000)) continue;
  }
  std::ranges::sort(times_us);
  fmt::print(R"({{"p50": {}, "p99": {}}})"
             "\n",
             times_us[times_us.size() / 2], times_us[times_us.size() * 99 / 100]);
}

void count_and_acknowledge(std::span<const std::string> devices) {
  FarEnd far(devices);
  std::atomic<std::size_t> frames = 0;
  std::atomic<Bytes> bytes = 0;
  const std::jthread poller([&](const std::stop_token& stop) {
    rte_thread_register();  // for a mempool cache
    FramePool::enter_lcore();
    RoceRoute back = test::route_between(0, 1);
    for (std::array<rte_mbuf*, 32> burst{}; !stop.stop_requested();) {
      const std::size_t count = far.first_device().receive(burst);
      if (count == 0) continue;
      frames.store(frames + count, std::memory_order_relaxed);
      bytes.store(bytes + std::ssize(std::span(burst).first(count)) * burst[0]->pkt_len,
                  std::memory_order_relaxed);
      for (const rte_mbuf* mbuf : std::span(burst).first(count)) {
        const std::uint8_t* const bth = stored_bytes(mbuf).data() + kPlainLayout.bth;
        if ((bth[8] & 0x80U) == 0) continue;
        back.destination_qp = (load_big_u32(bth + 4) & kLow24Bits) - 3;  // see Job::qp_number()
        far.send(
            back,
            {.opcode = Opcode::kAcknowledge, .syndrome = syndrome::kAck, .psn = Psn(load_big_u32(bth + 8))});
      }
      rte_pktmbuf_free_bulk(burst.data(), static_cast<unsigned>(count));
    }
  });
  for (std::string line; std::getline(std::cin, line);)
    std::cout << "RX-packets: " << frames << "  RX-bytes: " << bytes << std::endl;
}

}  // namespace sluice::bench
