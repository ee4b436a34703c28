#include "engine/live/ports/device.hpp"

#include <fmt/format.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <rte_ethdev.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <filesystem>
#include <thread>

#include "core/error.hpp"
#include "engine/live/ports/fault_guard.hpp"
#include "engine/packet/lcores/eal.hpp"

namespace sluice {
namespace {

std::uint16_t id_of(const DeviceSpec& spec) {
  std::uint16_t id = 0;
  if (rte_eth_dev_get_port_by_name(spec.name().c_str(), &id) == 0) return id;
  throw InputError(
      fmt::format("DPDK could not open {}{}{}", spec.text(), first_dpdk_complaint(),
                  spec.is_pci() ? "; it needs vfio-pci and hugepages, which `sluice doctor` checks" : ""));
}

/// The socket that af_packet's driver has opened on an interface, or -1.
int packet_socket_of(const std::string& interface) {
  const auto index = static_cast<int>(if_nametoindex(interface.c_str()));
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const int file = std::stoi(entry.path().filename());
    sockaddr_ll address{};
    socklen_t size = sizeof address;
    if (getsockname(file, reinterpret_cast<sockaddr*>(&address), &size) != 0) continue;
    if (address.sll_family == AF_PACKET && address.sll_ifindex == index) return file;
  }
  return -1;
}

bool is_promiscuous(int any_socket, const std::string& interface) {
  ifreq request{};
  interface.copy(static_cast<char*>(request.ifr_name), IFNAMSIZ - 1);
  return ioctl(any_socket, SIOCGIFFLAGS, &request) == 0 && (request.ifr_flags & IFF_PROMISC) != 0;
}

/// The driver leaves out what the kernel dropped, so this asks its socket. Reading resets the count.
std::int64_t take_kernel_drops(int packet_socket) {
  tpacket_stats statistics{};
  socklen_t size = sizeof statistics;
  return getsockopt(packet_socket, SOL_PACKET, PACKET_STATISTICS, &statistics, &size) == 0
             ? statistics.tp_drops
             : 0;
}

}  // namespace

int Device::socket_of(const DeviceSpec& spec) { return rte_eth_dev_socket_id(id_of(spec)); }

Device::Device(DeviceSpec spec, rte_mempool* receive_pool, Bytes largest_frame)
    : spec_(std::move(spec)),
      id_(id_of(spec_)),
      is_memif_(spec_.is_memif()),
      is_memif_client_(is_memif_ && spec_.option("role") != "server") {
  if (is_memif_) FaultGuard::install();
  configure(receive_pool, largest_frame);
  if (spec_.is_af_packet()) {
    const std::string interface = spec_.option("iface").value_or("");
    packet_socket_ = packet_socket_of(interface);
    was_promiscuous_ = is_promiscuous(packet_socket_, interface);
  }
  // A memif client cannot start until its server is there; tend() keeps trying.
  if (const int error = rte_eth_dev_start(id_); error != 0 && !is_memif_client_) {
    throw InputError(
        fmt::format("{} would not start: {}{}", spec_.name(), rte_strerror(-error), first_dpdk_complaint()));
  }
  // The switch takes every address, and the generator's are not the NIC's own. memif has no filter to turn
  // off.
  if (const int error = rte_eth_promiscuous_enable(id_); error != 0 && error != -ENOTSUP) {
    throw InputError(fmt::format("{} refused promiscuous mode: {}", spec_.name(), rte_strerror(-error)));
  }
  if (spec_.is_pci()) forward_mac_control();
}

Device::~Device() {
  // DPDK's interrupt thread carries on a memif handshake, and crashes if the device goes from under it.
  for (int turn = 0; is_memif_client_ && !is_up() && turn < 100; ++turn) {
    rte_eth_link link{};
    if (rte_eth_link_get_nowait(id_, &link) != 0 || link.link_status == RTE_ETH_LINK_UP) break;
    std::this_thread::sleep_for(5ms);
  }
  // af_packet sets the flag on the kernel's interface, which outlives the device.
  if (spec_.is_af_packet() && !was_promiscuous_) rte_eth_promiscuous_disable(id_);
  rte_eth_dev_stop(id_);
  rte_eth_dev_close(id_);
}

void Device::configure(rte_mempool* receive_pool, Bytes largest_frame) {
  const auto require = [this](int result, const char* step) {
    if (result >= 0) return;
    throw InputError(fmt::format("{}: cannot {}: {}{}", spec_.name(), step, rte_strerror(-result),
                                 first_dpdk_complaint()));
  };
  rte_eth_dev_info info{};
  require(rte_eth_dev_info_get(id_, &info), "read its capabilities");
  traits_ = traits_of(info.driver_name);

  rte_eth_conf configuration{};
  // These two report Ethernet's usual limit whatever their buffers hold.
  if (!is_memif_ && !spec_.is_af_packet()) {
    configuration.rxmode.mtu = static_cast<std::uint32_t>(
        std::max<Bytes>(largest_frame - RTE_ETHER_HDR_LEN - RTE_VLAN_HLEN, RTE_ETHER_MTU));
  }
  require(rte_eth_dev_configure(id_, 1, 1, &configuration),
          "take frames of this size (try a smaller nic.mtu)");
  std::uint16_t receive_ring = kRingSize;
  std::uint16_t send_ring = kRingSize;
  require(rte_eth_dev_adjust_nb_rx_tx_desc(id_, &receive_ring, &send_ring), "size its rings");
  const auto socket = static_cast<unsigned>(rte_eth_dev_socket_id(id_));
  require(rte_eth_rx_queue_setup(id_, 0, receive_ring, socket, nullptr, receive_pool),
          "set up its receive queue");
  require(rte_eth_tx_queue_setup(id_, 0, send_ring, socket, nullptr), "set up its transmit queue");
  if (configuration.rxmode.mtu > RTE_ETHER_MTU)
    rte_eth_dev_set_mtu(id_, static_cast<std::uint16_t>(configuration.rxmode.mtu));
}

/// With its own flow control off, the NIC hands pause frames to software if its driver lets it.
void Device::forward_mac_control() {
  rte_eth_fc_conf control{};
  if (rte_eth_dev_flow_ctrl_get(id_, &control) != 0) return;
  control.mode = RTE_ETH_FC_NONE;
  control.mac_ctrl_frame_fwd = 1;
  if (rte_eth_dev_flow_ctrl_set(id_, &control) != 0) traits_.receives_pauses = false;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the device
std::size_t Device::receive(std::span<rte_mbuf*> into) {
  if (!is_up()) return 0;
  std::uint16_t count = 0;
  const auto call = [&] {
    count = rte_eth_rx_burst(id_, 0, into.data(), static_cast<std::uint16_t>(into.size()));
  };
  if (is_memif_) return FaultGuard::run(call) ? count : 0;
  call();
  return count;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the device
std::size_t Device::send(std::span<rte_mbuf*> frames) {
  std::uint16_t count = 0;
  const auto call = [&] {
    count = rte_eth_tx_burst(id_, 0, frames.data(), static_cast<std::uint16_t>(frames.size()));
  };
  // After a fault there is no telling which of them the driver freed, and leaking is the lesser harm.
  if (is_memif_) return FaultGuard::run(call) ? count : frames.size();
  call();
  return count;
}

bool Device::tend() {
  rte_eth_link link{};
  const bool up = rte_eth_link_get_nowait(id_, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
  // The lcore has left a device alone since it was first seen down. Some turns between tries let a handshake
  // end.
  constexpr int kTendingsBetweenTries = 4;
  tendings_while_down_ = up ? 0 : tendings_while_down_ + 1;
  if (is_memif_client_ && tendings_while_down_ == kTendingsBetweenTries) {
    tendings_while_down_ = 0;
    rte_eth_dev_stop(id_);
    rte_eth_dev_start(id_);
  }
  return is_up_.exchange(up, std::memory_order_release) != up;
}

std::optional<Rate> Device::physical_rate() const {
  rte_eth_link link{};
  if (!spec_.is_pci() || rte_eth_link_get(id_, &link) != 0) return std::nullopt;
  const bool known =
      link.link_speed != RTE_ETH_SPEED_NUM_NONE && link.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN;
  return known ? std::optional(Rate::mbps(link.link_speed)) : std::nullopt;
}

std::int64_t Device::frames_lost() {
  if (packet_socket_ >= 0) kernel_drops_ += take_kernel_drops(packet_socket_);
  rte_eth_stats statistics{};
  rte_eth_stats_get(id_, &statistics);
  return kernel_drops_ +
         static_cast<std::int64_t>(statistics.imissed + statistics.ierrors + statistics.oerrors);
}

}  // namespace sluice
