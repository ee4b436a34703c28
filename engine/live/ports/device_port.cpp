#include "engine/live/ports/device_port.hpp"

#include <array>

#include "wire/format/pfc.hpp"
#include "wire/format/roce.hpp"
#include "wire/format/stream_packet.hpp"
#include "wire/frame_pool.hpp"

namespace sluice {
namespace {

constexpr std::size_t kDeviceBurst = 128;

bool only_asks(const Frame& frame) {
  if (is_group_address(ethernet_of(frame.data()).destination)) return true;
  const std::optional<RocePacket> packet = RocePacket::parse(frame, parse_layout(frame.stored()));
  return packet && packet->is_probe();
}

}  // namespace

std::size_t OuterPort::send(std::span<TimedFrame> frames) {
  for (const TimedFrame& each : frames) {
    const Frame frame = each.claim();
    if (!frame.tag().is_flooded && !only_asks(frame)) count_drop(DropCause::kLinkDown);
  }
  return frames.size();
}

DropCounts OuterPort::drops() const {
  DropCounts counts{};
  std::ranges::copy(drops_, counts.begin());
  return counts;
}

std::size_t DevicePort::receive(std::span<TimedFrame> into) {
  std::array<rte_mbuf*, kDeviceBurst> mbufs;
  const std::size_t count = device_.receive(std::span(mbufs).first(std::min(into.size(), kDeviceBurst)));
  if (const auto& clock = device_.arrival_clock(); clock && count > 0)
    clock->stamp(std::span(mbufs).first(count));
  CableState& state = device_.cable();
  // A check reads every lcore's cache.
  constexpr std::size_t kBetweenPoolChecks = 512;
  if ((since_pool_check_ += count + 1) >= kBetweenPoolChecks) {
    since_pool_check_ = 0;
    state.is_short_of_mbufs.store(pools_.is_running_out(), std::memory_order_relaxed);
  }
  if (count == 0 && !state.is_short_of_mbufs)
    state.empty_polls.store(state.empty_polls.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  const FabricTag tag{config_.host, false};
  TimedFrame* next = into.data();
#pragma GCC unroll 2
  for (rte_mbuf* const mbuf : std::span(mbufs).first(count)) {
    Frame frame(mbuf);
    // A chain of mbufs is a frame too long for one, and would pass for a header-only frame.
    if (!frame.is_whole()) [[unlikely]] {
      count_drop(DropCause::kOversize);
      continue;
    }
    frame.set_tag(tag);
    // Any mbuf has room for an Ethernet header.
    if (may_be_pause(frame.data())) [[unlikely]] {
      untunnel_pause(frame.stored());
      *next++ = {Time{}, std::move(frame), kMayBeMacControl};
      continue;
    }
    *next++ = {Time{}, std::move(frame), 0};
  }
  return static_cast<std::size_t>(next - into.data());
}

[[gnu::flatten]] std::size_t DevicePort::send(std::span<TimedFrame> frames) {
  if (!device_.is_up()) return OuterPort::send(frames);
  std::array<rte_mbuf*, kDeviceBurst> mbufs;
  std::size_t sent = 0;
  while (sent < frames.size()) {
    std::size_t ready = 0;
#pragma GCC unroll 4
    for (TimedFrame& frame : frames.subspan(sent, std::min(kDeviceBurst, frames.size() - sent))) {
      if (FramePool::made(frame.mbuf()) && !make_sendable(frame)) break;
      mbufs[ready++] = frame.mbuf();
    }
    const std::span<rte_mbuf*> burst = std::span(mbufs).first(ready);
    const std::size_t taken = kernels_mtu_ == 0 ? device_.send(burst) : send_counting_oversize(burst);
    sent += taken;
    if (taken < kDeviceBurst) break;
  }
  return sent;
}

/// The kernel skips an af_packet frame that is over the interface's MTU, and nothing counts that.
[[gnu::noinline]] std::size_t DevicePort::send_counting_oversize(std::span<rte_mbuf*> mbufs) {
  std::array<bool, kDeviceBurst> is_oversize{};
  std::ranges::transform(mbufs, is_oversize.begin(), [this](const rte_mbuf* mbuf) {
    const bool is_tagged = ethernet_of(stored_bytes(mbuf).data()).type == kEtherTypeVlan;
    return mbuf->pkt_len > kernels_mtu_ + kEthernetSize + (is_tagged ? kVlanTagSize : 0);
  });
  const std::size_t taken = device_.send(mbufs);
  for (const bool each : std::span(is_oversize).first(taken)) {
    if (each) count_drop(DropCause::kOversize);
  }
  return taken;
}

/// A frame that is left over stays so, and costs nothing the next time.
[[gnu::noinline, gnu::flatten]] bool DevicePort::make_sendable(TimedFrame& frame) {
  const std::span<const std::uint8_t> stored = stored_bytes(frame.mbuf());
  if (device_.arrival_clock()) {
    if (const auto packet = StreamPacket::parse(frame.view(), parse_layout(stored)))
      packet->set_sent_at(device_time());
  }
  Frame copy =
      stored.size() == frame.mbuf()->pkt_len ? pools_.copy_for_device(stored) : zeroed_.whole(frame.mbuf());
  if (!copy) return false;
  if (config_.tunnels_pauses) tunnel_pause(copy.stored());
  (void)frame.claim();
  frame = {frame.at(), std::move(copy), frame.port()};
  return true;
}

}  // namespace sluice
