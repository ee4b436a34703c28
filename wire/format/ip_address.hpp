#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>

#include "wire/format/address.hpp"

namespace sluice {

/// Of either version.
class IpAddress {
 public:
  IpAddress() = default;
  explicit IpAddress(const Ipv4Address& address) { std::ranges::copy(address, bytes_.begin()); }
  explicit IpAddress(const Ipv6Address& address) : is_v6_(true), bytes_(address) {}

  [[nodiscard]] bool is_v6() const { return is_v6_; }
  [[nodiscard]] unsigned bits() const { return is_v6_ ? 128 : 32; }
  [[nodiscard]] Ipv4Address v4() const { return {bytes_[0], bytes_[1], bytes_[2], bytes_[3]}; }
  /// An IPv4 address is its first four bytes, and zeros.
  [[nodiscard]] const Ipv6Address& v6() const { return bytes_; }

  /// Not a group's, the loopback, or one that stands for none (RFC 1812 section 5.3.7; RFC 4291 section 2.4).
  [[nodiscard]] bool is_unicast() const;
  /// No router may pass it on (RFC 3927 section 2.7; RFC 4291 section 2.5.6).
  [[nodiscard]] bool is_link_local() const;

  [[nodiscard]] std::string text() const;
  static std::optional<IpAddress> parse(const std::string& text);

  auto operator<=>(const IpAddress&) const = default;  // NOLINT: clang-tidy 14 misreads its implied "!= 0"

 private:
  bool is_v6_ = false;
  Ipv6Address bytes_{};
};

/// An interface's address with the length of its subnet's prefix, such as 10.0.1.254/24.
struct InterfaceAddress {
  IpAddress address;
  unsigned prefix_length = 0;

  [[nodiscard]] bool is_in_subnet(const IpAddress& other) const;
  /// In the subnet, and in IPv4 neither its first address nor its broadcast, unless it has only two (RFC
  /// 3021).
  [[nodiscard]] bool has_host(const IpAddress& other) const;
  [[nodiscard]] bool overlaps(const InterfaceAddress& other) const {
    return is_in_subnet(other.address) || other.is_in_subnet(address);
  }

  [[nodiscard]] std::string text() const;
  static std::optional<InterfaceAddress> parse(const std::string& text);

  bool operator==(const InterfaceAddress&) const = default;
};

std::string format_mac(const MacAddress& mac);

}  // namespace sluice
