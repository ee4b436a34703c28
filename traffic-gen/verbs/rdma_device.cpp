#include "traffic-gen/verbs/rdma_device.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <ifaddrs.h>
#include <infiniband/verbs.h>
#include <linux/if_vlan.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <rdma/rdma_cma.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <span>
#include <thread>

#include "core/error.hpp"
#include "core/setting_kinds.hpp"
#include "core/spelling.hpp"

namespace sluice {
namespace {

constexpr std::array<std::uint8_t, 12> kMappedPrefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};

class DeviceList {
 public:
  DeviceList() : list_(ibv_get_device_list(&count_)) {}
  DeviceList(const DeviceList&) = delete;
  DeviceList& operator=(const DeviceList&) = delete;
  ~DeviceList() {
    if (list_ != nullptr) ibv_free_device_list(list_);
  }
  [[nodiscard]] std::span<ibv_device*> devices() const {
    return {list_, list_ != nullptr ? static_cast<std::size_t>(count_) : 0};
  }

 private:
  int count_ = 0;
  ibv_device** list_;
};

std::filesystem::path ports_folder(const std::string& device) {
  return "/sys/class/infiniband/" + device + "/ports";
}

template <class Request>
bool ask_kernel(unsigned long what, Request& request) {
  const int probe = socket(AF_INET, SOCK_DGRAM, 0);
  const bool answered = ioctl(probe, what, &request) == 0;
  close(probe);
  return answered;
}

std::optional<int> vlan_of(const std::string& interface) {
  vlan_ioctl_args request{};
  request.cmd = GET_VLAN_VID_CMD;
  interface.copy(&request.device1[0], sizeof request.device1 - 1);
  // Asking about any other interface could make the kernel load the VLAN module.
  const bool is_vlan = std::filesystem::exists("/proc/net/vlan") && ask_kernel(SIOCGIFVLAN, request);
  return is_vlan ? std::optional(request.u.VID) : std::nullopt;
}

Bytes bytes_of(ibv_mtu mtu) { return Bytes{128} << static_cast<int>(mtu); }

/// Nothing unless it is an IP address.
std::optional<Ipv6Address> gid_at(const sockaddr* address) {
  if (address == nullptr || (address->sa_family != AF_INET && address->sa_family != AF_INET6)) return {};
  if (address->sa_family == AF_INET6)
    return std::bit_cast<Ipv6Address>(reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  return gid_of({.ipv4 = std::bit_cast<Ipv4Address>(reinterpret_cast<const sockaddr_in*>(address)->sin_addr)},
                false);
}

}  // namespace

void throw_without_manager() {
  throw InputError(fmt::format(
      "cannot open the RDMA connection manager: {}; load the module rdma_ucm, and check the permissions of "
      "/dev/infiniband/rdma_cm",
      std::generic_category().message(errno)));
}

bool Gid::is_ipv4() const { return std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), bytes.begin()); }

std::string Gid::address() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(is_ipv4() ? AF_INET : AF_INET6, &bytes[is_ipv4() ? kMappedPrefix.size() : 0], text.data(),
            text.size());
  return text.data();
}

SocketAddress Gid::socket_address(std::uint16_t port) const {
  SocketAddress result{};
  if (is_ipv4()) {
    sockaddr_in address{AF_INET, htobe16(port), {}, {}};
    std::memcpy(&address.sin_addr, &bytes[kMappedPrefix.size()], sizeof address.sin_addr);
    std::memcpy(result.get(), &address, sizeof address);
  } else {
    sockaddr_in6 address{
        AF_INET6, htobe16(port), 0, {}, is_link_local() ? if_nametoindex(interface.c_str()) : 0};
    std::memcpy(&address.sin6_addr, bytes.data(), bytes.size());
    std::memcpy(static_cast<void*>(&result), &address, sizeof address);
  }
  return result;
}

std::string Gid::describe() const {
  return fmt::format("{} {} is {} ({}{}{})", is_iwarp ? "address" : "GID", index, address(),
                     is_iwarp     ? "iWARP"
                     : is_roce_v2 ? "RoCEv2"
                                  : "not RoCEv2",
                     interface.empty() ? "" : ", " + interface, vlan ? fmt::format(", VLAN {}", *vlan) : "");
}

Ipv6Address gid_of(const HostAddress& address, bool ipv6) {
  Ipv6Address gid = address.ipv6;
  if (!ipv6) std::ranges::copy(address.ipv4, std::ranges::copy(kMappedPrefix, gid.begin()).out);
  return gid;
}

Gid choose_gid(const std::vector<Gid>& gids, const GidWish& wish) {
  const Gid* best = nullptr;
  std::vector<std::string> all;
  for (const Gid& gid : gids) {
    all.push_back(gid.describe());
    const bool is_named = wish.index ? gid.index == *wish.index
                                     : gid.vlan == wish.vlan && wish.address.value_or(gid.bytes) == gid.bytes;
    if (!is_named || !gid.carries_ip() || gid.is_ipv4() == wish.ipv6) continue;
    if (best == nullptr || (best->is_link_local() && !gid.is_link_local())) best = &gid;
  }
  if (best != nullptr) return *best;
  std::string wanted = wish.ipv6 ? "IPv6" : "IPv4";
  if (wish.index) {
    wanted += fmt::format(" at index {}", *wish.index);
  } else {
    wanted += wish.vlan ? fmt::format(" on VLAN {}", *wish.vlan) : " without a VLAN";
    if (wish.address) wanted += " with the [[port]]'s address";
  }
  throw InputError(
      fmt::format("there is no {} for {}; give its interface such an address, or set nic.ip or nic.vlan. {}",
                  !gids.empty() && gids.front().is_iwarp ? "iWARP address" : "RoCEv2 GID", wanted,
                  all.empty() ? "It has no GID at all" : fmt::format("{}", fmt::join(all, "; "))));
}

std::vector<std::string> RdmaPort::all() {
  std::vector<std::string> names;
  const DeviceList list;
  for (ibv_device* const device : list.devices()) {
    std::error_code ignored;
    for (const auto& port :
         std::filesystem::directory_iterator(ports_folder(ibv_get_device_name(device)), ignored))
      names.push_back(fmt::format("{}:{}", ibv_get_device_name(device), port.path().filename().string()));
  }
  std::ranges::sort(names);
  return names;
}

RdmaPort::RdmaPort(const std::string& name) : name_(name) {
  const std::size_t colon = name.find(':');
  const std::string wanted = name.substr(0, colon);
  const DeviceList list;
  std::vector<std::string> known;
  for (ibv_device* const device : list.devices()) {
    if (known.emplace_back(ibv_get_device_name(device)) != wanted) continue;
    ibv_context* const context = ibv_open_device(device);
    if (context == nullptr)
      throw InputError(fmt::format("cannot open {}: {}; check the permissions of /dev/infiniband", wanted,
                                   std::generic_category().message(errno)));
    context_.reset(context, ibv_close_device);
  }
  if (!context_) {
    throw InputError(fmt::format(
        "there is no RDMA device \"{}\"; {}", wanted,
        known.empty() ? "this machine has none. Load the NIC's driver, and install ibverbs-providers"
                      : suggest(wanted, known)));
  }
  if (colon != std::string::npos)
    number_ = static_cast<std::uint8_t>(kind::Integer{1, 255}.parse({name.substr(colon + 1)}));
  ibv_port_attr port{};
  if (ibv_query_port(context(), number_, &port) != 0)
    throw InputError(fmt::format("{} has no port {}", wanted, number_));
  is_active_ = port.state == IBV_PORT_ACTIVE;
  mtu_ = bytes_of(port.active_mtu);
  largest_mtu_ = bytes_of(port.max_mtu);
  gid_table_size_ = port.gid_tbl_len;
  is_iwarp_ = context()->device->transport_type == IBV_TRANSPORT_IWARP;
  if (ibv_device_attr device{}; ibv_query_device(context(), &device) == 0)
    most_reads_ = std::min(device.max_qp_rd_atom, device.max_qp_init_rd_atom);
}

bool RdmaPort::is_at(const rdma_cm_id& id) const {
  return id.verbs != nullptr && id.port_num == number_ &&
         std::string_view(ibv_get_device_name(id.verbs->device)) == ibv_get_device_name(context()->device);
}

/// Only the connection manager knows which device an address leads to, so it is asked for each.
std::vector<Gid> RdmaPort::iwarp_addresses() const {
  std::vector<Gid> found;
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return found;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(list, freeifaddrs);
  for (const ifaddrs* each = list; each != nullptr; each = each->ifa_next) {
    const std::optional<Ipv6Address> bytes = gid_at(each->ifa_addr);
    if (!bytes) continue;
    rdma_cm_id* id = nullptr;
    if (rdma_create_id(nullptr, &id, nullptr, RDMA_PS_TCP) != 0) throw_without_manager();
    if (rdma_bind_addr(id, each->ifa_addr) == 0 && is_at(*id))
      found.push_back({static_cast<std::uint32_t>(found.size()), *bytes, false, each->ifa_name,
                       vlan_of(each->ifa_name), true});
    rdma_destroy_id(id);
  }
  return found;
}

std::vector<Gid> RdmaPort::gids() const {
  if (is_iwarp_) return iwarp_addresses();
  std::vector<Gid> gids;
  for (std::uint32_t index = 0; index < static_cast<std::uint32_t>(gid_table_size_); ++index) {
    ibv_gid_entry entry{};
    if (ibv_query_gid_ex(context(), number_, index, &entry, 0) != 0) continue;
    Gid& gid =
        gids.emplace_back(Gid{index, std::to_array(entry.gid.raw), entry.gid_type == IBV_GID_TYPE_ROCE_V2});
    if (std::array<char, IF_NAMESIZE> name{}; if_indextoname(entry.ndev_ifindex, name.data()) != nullptr)
      gid.interface = name.data();
    gid.vlan = vlan_of(gid.interface);
  }
  return gids;
}

HostAddress RdmaPort::address_of(const Gid& gid) {
  HostAddress address{.ipv6 = gid.bytes};
  std::copy_n(&gid.bytes[kMappedPrefix.size()], address.ipv4.size(), address.ipv4.begin());
  ifreq request{};
  gid.interface.copy(&request.ifr_name[0], IFNAMSIZ - 1);
  if (ask_kernel(SIOCGIFHWADDR, request))
    std::memcpy(address.mac.data(), &request.ifr_hwaddr.sa_data[0], address.mac.size());
  return address;
}

RdmaPort::Counters RdmaPort::hardware_counters() const {
  // The kernel gives the values that it last fetched for up to `lifespan`, which is 10 ms by default.
  std::this_thread::sleep_for(12ms);
  Counters counters;
  std::error_code ignored;
  const std::filesystem::path folder =
      ports_folder(ibv_get_device_name(context()->device)) / std::to_string(number_) / "hw_counters";
  for (const auto& file : std::filesystem::directory_iterator(folder, ignored)) {
    if (std::int64_t value = 0; file.path().filename() != "lifespan" && std::ifstream(file.path()) >> value)
      counters[file.path().filename()] = value;
  }
  return counters;
}

}  // namespace sluice
