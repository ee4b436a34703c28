// RDMA devices, through libibverbs.
#pragma once

#include <sys/socket.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/units.hpp"
#include "wire/format/address.hpp"

struct ibv_context;
struct rdma_cm_id;

namespace sluice {

struct SocketAddress : sockaddr_storage {
  [[nodiscard]] sockaddr* get() { return reinterpret_cast<sockaddr*>(this); }
};

/// On iWARP, whose GIDs are no addresses, it stands for an IP address that leads to the device.
struct Gid {
  std::uint32_t index = 0;
  Ipv6Address bytes{};  ///< an IPv4 address is mapped, as ::ffff:a.b.c.d
  bool is_roce_v2 = false;
  std::string interface {};
  std::optional<int> vlan{};
  bool is_iwarp = false;

  [[nodiscard]] bool carries_ip() const { return is_roce_v2 || is_iwarp; }
  [[nodiscard]] bool is_ipv4() const;
  [[nodiscard]] bool is_link_local() const {
    return is_ipv4() ? bytes[12] == 169 && bytes[13] == 254 : bytes[0] == 0xFE && bytes[1] == 0x80;
  }
  [[nodiscard]] std::string address() const;
  [[nodiscard]] SocketAddress socket_address(std::uint16_t port) const;
  [[nodiscard]] std::string describe() const;
};

Ipv6Address gid_of(const HostAddress& address, bool ipv6);

/// An InputError, after a call that could not open the connection manager has set errno.
[[noreturn]] void throw_without_manager();

struct GidWish {
  bool ipv6 = false;
  std::optional<int> vlan{};
  std::optional<Ipv6Address> address{};
  std::optional<std::uint32_t> index{};
};

/// The RoCEv2 or iWARP one that fits, one that is not link-local if there is any. Throws InputError, listing
/// them all.
Gid choose_gid(const std::vector<Gid>& gids, const GidWish& wish);

/// One port of an open device.
class RdmaPort {
 public:
  /// Every port, as DEVICE:PORT.
  static std::vector<std::string> all();

  /// DEVICE or DEVICE:PORT. Throws InputError.
  explicit RdmaPort(const std::string& name);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] ibv_context* context() const { return context_.get(); }
  [[nodiscard]] std::uint8_t number() const { return number_; }
  [[nodiscard]] bool is_active() const { return is_active_; }
  [[nodiscard]] bool is_iwarp() const { return is_iwarp_; }
  /// Outstanding on one queue pair, either way.
  [[nodiscard]] int most_reads() const { return most_reads_; }
  /// Whether the connection manager has bound `id` to this port.
  [[nodiscard]] bool is_at(const rdma_cm_id& id) const;
  [[nodiscard]] Bytes mtu() const { return mtu_; }
  [[nodiscard]] Bytes largest_mtu() const { return largest_mtu_; }
  [[nodiscard]] std::vector<Gid> gids() const;
  /// With its interface's MAC address.
  [[nodiscard]] static HostAddress address_of(const Gid& gid);

  /// Under the driver's names; empty if it has none. They count for the whole port, not just this process.
  using Counters = std::map<std::string, std::int64_t>;
  [[nodiscard]] Counters hardware_counters() const;

 private:
  [[nodiscard]] std::vector<Gid> iwarp_addresses() const;

  std::string name_;
  std::shared_ptr<ibv_context> context_;
  std::uint8_t number_ = 1;
  bool is_active_ = false;
  bool is_iwarp_ = false;
  int most_reads_ = 0;
  Bytes mtu_ = 0;
  Bytes largest_mtu_ = 0;
  int gid_table_size_ = 0;
};

}  // namespace sluice
