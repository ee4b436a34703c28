// RDMA devices, through libibverbs.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/units.hpp"
#include "wire/format/address.hpp"

struct ibv_context;

namespace sluice {

struct Gid {
  std::uint32_t index = 0;
  Ipv6Address bytes{};  ///< an IPv4 address is mapped, as ::ffff:a.b.c.d
  bool is_roce_v2 = false;
  std::string interface {};
  std::optional<int> vlan{};

  [[nodiscard]] bool is_ipv4() const;
  [[nodiscard]] bool is_link_local() const {
    return is_ipv4() ? bytes[12] == 169 && bytes[13] == 254 : bytes[0] == 0xFE && bytes[1] == 0x80;
  }
  [[nodiscard]] std::string address() const;
  [[nodiscard]] std::string describe() const;
};

Ipv6Address gid_of(const HostAddress& address, bool ipv6);

struct GidWish {
  bool ipv6 = false;
  std::optional<int> vlan{};
  std::optional<Ipv6Address> address{};
  std::optional<std::uint32_t> index{};
};

/// The RoCEv2 GID that fits, one that is not link-local if there is any. Throws InputError, listing them all.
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
  [[nodiscard]] Bytes mtu() const { return mtu_; }
  [[nodiscard]] Bytes largest_mtu() const { return largest_mtu_; }
  [[nodiscard]] std::vector<Gid> gids() const;
  /// With its interface's MAC address.
  [[nodiscard]] static HostAddress address_of(const Gid& gid);

  /// Under the driver's names; empty if it has none. They count for the whole port, not just this process.
  using Counters = std::map<std::string, std::int64_t>;
  [[nodiscard]] Counters hardware_counters() const;

 private:
  std::string name_;
  std::shared_ptr<ibv_context> context_;
  std::uint8_t number_ = 1;
  bool is_active_ = false;
  Bytes mtu_ = 0;
  Bytes largest_mtu_ = 0;
  int gid_table_size_ = 0;
};

}  // namespace sluice
