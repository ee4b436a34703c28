#include "wire/format/ip_address.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <bit>
#include <charconv>

namespace sluice {

bool IpAddress::is_unicast() const {
  if (!is_v6_) return bytes_[0] != 0 && bytes_[0] != 127 && bytes_[0] < 224;
  return bytes_[0] != 0xFF && (header_at<Be64>(bytes_.data()) != 0 || header_at<Be64>(bytes_.data(), 8) > 1);
}

bool IpAddress::is_link_local() const {
  return is_v6_ ? bytes_[0] == 0xFE && bytes_[1] >> 6U == 2 : bytes_[0] == 169 && bytes_[1] == 254;
}

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> letters{};
  return inet_ntop(is_v6_ ? AF_INET6 : AF_INET, bytes_.data(), letters.data(), letters.size());
}

std::optional<IpAddress> IpAddress::parse(const std::string& text) {
  if (Ipv4Address four{}; inet_pton(AF_INET, text.c_str(), four.data()) == 1) return IpAddress(four);
  if (Ipv6Address six{}; inet_pton(AF_INET6, text.c_str(), six.data()) == 1) return IpAddress(six);
  return std::nullopt;
}

bool InterfaceAddress::is_in_subnet(const IpAddress& other) const {
  const auto difference = [&](std::size_t at) -> std::uint64_t {
    return header_at<Be64>(address.v6().data(), at) ^ header_at<Be64>(other.v6().data(), at);
  };
  const int alike =
      difference(0) != 0 ? std::countl_zero(difference(0)) : 64 + std::countl_zero(difference(8));
  return other.is_v6() == address.is_v6() && static_cast<unsigned>(alike) >= prefix_length;
}

bool InterfaceAddress::has_host(const IpAddress& other) const {
  if (!is_in_subnet(other)) return false;
  if (other.is_v6() || prefix_length >= 31) return true;
  const std::uint32_t host_bits = ~std::uint32_t{0} >> prefix_length;
  const std::uint32_t host = header_at<Be32>(other.v6().data()) & host_bits;
  return host != 0 && host != host_bits;
}

std::string InterfaceAddress::text() const { return fmt::format("{}/{}", address.text(), prefix_length); }

std::optional<InterfaceAddress> InterfaceAddress::parse(const std::string& text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string::npos) return std::nullopt;
  const std::optional<IpAddress> own = IpAddress::parse(text.substr(0, slash));
  unsigned length = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + slash + 1, end, length);
  if (!own || error != std::errc{} || stop != end || length > own->bits()) return std::nullopt;
  return InterfaceAddress{*own, length};
}

std::string format_mac(const MacAddress& mac) { return fmt::format("{:02x}", fmt::join(mac, ":")); }

}  // namespace sluice
