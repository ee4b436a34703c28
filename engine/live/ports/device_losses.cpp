#include "engine/live/ports/device_losses.hpp"

#include <linux/if_packet.h>
#include <linux/if_xdp.h>
#include <rte_ethdev.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <filesystem>
#include <utility>

namespace sluice {
namespace {

template <class Type>
Type socket_option(int socket, int level, int name) {
  Type value{};
  socklen_t size = sizeof value;
  return getsockopt(socket, level, name, &value, &size) == 0 ? value : Type{};
}

}  // namespace

std::set<int> open_sockets(int family) {
  std::set<int> sockets;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const int file = std::stoi(entry.path().filename());
    if (socket_option<int>(file, SOL_SOCKET, SO_DOMAIN) == family) sockets.insert(file);
  }
  return sockets;
}

DeviceLosses::DeviceLosses(const Sources& sources) : sources_(sources), last_(take_readings()) {}

const DropCounts& DeviceLosses::read(bool was_down) {
  const Readings now = take_readings();
  const auto add = [&](DropCause cause, std::int64_t Readings::*reading) {
    counts_[static_cast<std::size_t>(cause)] += std::max<std::int64_t>(now.*reading - last_.*reading, 0);
    last_.*reading = std::max(last_.*reading, now.*reading);
  };
  add(DropCause::kDevice, &Readings::overflows);
  add(DropCause::kDamaged, &Readings::damaged);
  // af_packet has one counter for all that it failed to send, and discard_unsent() has counted these.
  if (was_down && sources_.driver.is("net_af_packet")) last_.oversize = now.oversize;
  add(DropCause::kOversize, &Readings::oversize);
  add(was_down ? DropCause::kLinkDown : DropCause::kDevice, &Readings::unsent);
  return counts_;
}

void DeviceLosses::discard_unsent() {
  const std::size_t ring = sources_.slots * sources_.slot_size;
  if (ring == 0) return;
  void* const rings = mmap(nullptr, 2 * ring, PROT_READ | PROT_WRITE, MAP_SHARED, sources_.socket, 0);
  if (rings == MAP_FAILED) return;
  // The kernel skips a frame of an impossible length, since the driver has set PACKET_LOSS.
  constexpr std::uint32_t kImpossible = 1U << 30U;
  for (std::size_t at = ring; at < 2 * ring; at += sources_.slot_size) {
    auto& slot = *reinterpret_cast<tpacket2_hdr*>(static_cast<char*>(rings) + at);
    if (slot.tp_status == TP_STATUS_SEND_REQUEST && std::exchange(slot.tp_len, kImpossible) != kImpossible)
      ++counts_[static_cast<std::size_t>(DropCause::kLinkDown)];
  }
  munmap(rings, 2 * ring);
}

DeviceLosses::Readings DeviceLosses::take_readings() {
  rte_eth_stats basic{};
  rte_eth_stats_get(sources_.device, &basic);
  const auto missed = static_cast<std::int64_t>(basic.imissed);
  const auto bad = static_cast<std::int64_t>(basic.ierrors);
  const auto unsent = static_cast<std::int64_t>(basic.oerrors);
  const DriverTraits& driver = sources_.driver;

  if (driver.medium == DriverTraits::Medium::kSocket || driver.medium == DriverTraits::Medium::kTap) {
    if (const auto state = sources_.interface ? sources_.interface->state() : std::nullopt)
      unsent_by_kernel_ = state->unsent_frames;
    // What the kernel could not send into a tap is what did not come here. The output errors of tap and
    // af_xdp are frames that were handed back, to be sent again.
    if (driver.is("net_tap")) return {.overflows = unsent_by_kernel_, .oversize = bad};
    // af_packet tries again with a frame that the kernel calls dropped.
    if (driver.is("net_af_packet")) return {.overflows = missed + socket_overflows(), .oversize = unsent};
    return {.overflows = missed + socket_overflows(), .unsent = unsent_by_kernel_};
  }
  // These two count what their port loses apart from what a queue does.
  if (driver.is("mlx5"))
    return {missed + extended("rx_phy_discard_packets"),
            bad + extended("rx_phy_crc_errors") + extended("rx_phy_in_range_len_errors"), 0,
            unsent + extended("tx_phy_discard_packets")};
  if (driver.is("net_bnxt"))
    return {missed + extended("rx_stat_discard"), bad + extended("rx_fcs_err_frames"), 0, unsent};
  const std::int64_t oversize = std::min(extended("rx_oversize_errors"), bad);
  return {missed, bad - oversize, oversize, unsent};
}

/// 0 if the driver has no such counter.
std::int64_t DeviceLosses::extended(const char* name) const {
  std::uint64_t id = 0;
  std::uint64_t value = 0;
  if (rte_eth_xstats_get_id_by_name(sources_.device, name, &id) == 0)
    rte_eth_xstats_get_by_id(sources_.device, &id, &value, 1);
  return static_cast<std::int64_t>(value);
}

std::int64_t DeviceLosses::socket_overflows() {
  if (sources_.driver.is("net_af_xdp"))
    return static_cast<std::int64_t>(
        socket_option<xdp_statistics>(sources_.socket, SOL_XDP, XDP_STATISTICS).rx_ring_full);
  // Reading resets it.
  return packet_socket_drops_ +=
         socket_option<tpacket_stats>(sources_.socket, SOL_PACKET, PACKET_STATISTICS).tp_drops;
}

}  // namespace sluice
