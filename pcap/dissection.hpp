// Finds the headers in anyone's frames, which come in more wrappings than a switch here needs to know.
#pragma once

#include "pcap/capture_file.hpp"
#include "wire/format/layout.hpp"

namespace sluice {

struct Dissection {
  enum class Icrc { kGood, kBad, kUnchecked };

  /// Mirrors are ERSPAN and Spectrum's GRE. Overlays are VXLAN, Geneve, other GRE and IP in IP.
  enum class Unwrap { kMirrors, kMirrorsAndOverlays };

  std::size_t wrapping = 0;   ///< the bytes of tunnels before the frame that all the rest is about
  std::uint32_t segment = 0;  ///< an overlay's VNI or key; tenants may have the same addresses
  /// From the first EtherType, which stands for the frame's own wherever the link layer kept it.
  std::uint16_t first_type = 0;
  std::span<const std::uint8_t> after_link{};

  std::span<const std::uint8_t> mac_control{};  ///< from its opcode on
  bool is_congested = false;                    ///< by the outermost IP header

  /// From the innermost IP header on, or RoCEv1's GRH, which is laid out like IPv6's.
  std::span<const std::uint8_t> packet{};
  Layout layout{};              ///< within `packet`; RoCEv1 has a BTH and no ports
  std::size_t packet_size = 0;  ///< as its header says

  static Dissection of(std::span<const std::uint8_t> bytes, LinkType link_type, Unwrap unwrap);

  [[nodiscard]] std::span<const std::uint8_t> source() const { return address_at(0); }
  [[nodiscard]] std::span<const std::uint8_t> destination() const { return address_at(1); }

  // These are for RoCE.
  /// A switch cut it to its headers.
  [[nodiscard]] bool is_trimmed() const;
  [[nodiscard]] Icrc check_icrc() const;

 private:
  [[nodiscard]] std::span<const std::uint8_t> address_at(std::size_t index) const {
    const bool is_ipv4 = layout.network == Network::kIpv4;
    const std::size_t size = is_ipv4 ? sizeof(Ipv4Address) : sizeof(Ipv6Address);
    return packet.subspan(
        (is_ipv4 ? offsetof(Ipv4Header, source) : offsetof(Ipv6Header, source)) + size * index, size);
  }
  static Dissection of_outermost(std::span<const std::uint8_t> bytes, LinkType link_type);
  void read_network(std::span<const std::uint8_t> bytes, std::uint16_t type);
};

}  // namespace sluice
