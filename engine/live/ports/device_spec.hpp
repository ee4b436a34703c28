#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/packet/lcores/eal.hpp"

namespace sluice {

/// A DPDK device as a scenario names it: "0000:3b:00.0", or "net_memif0,role=server,socket=/tmp/s".
class DeviceSpec {
 public:
  static constexpr std::uint16_t kSendRing = 1024;
  /// While the polling lcore is kept from running, no pause is sent, and frames can only wait there.
  static constexpr std::uint16_t kDeepRing = 4096;

  /// Adds the buffer sizes that a virtual device needs for `largest_frame`, unless they are given.
  /// Throws InputError for a device that plainly cannot be opened.
  DeviceSpec(std::string text, Bytes largest_frame);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] std::string name() const { return text_.substr(0, text_.find(',')); }
  [[nodiscard]] std::optional<std::string> option(std::string_view key) const;
  /// 0 if the option is missing.
  [[nodiscard]] std::size_t number(std::string_view key) const;

  [[nodiscard]] bool is_pci() const;
  [[nodiscard]] bool is_memif() const { return text_.starts_with("net_memif"); }
  [[nodiscard]] bool is_af_packet() const { return text_.starts_with("net_af_packet"); }

  [[nodiscard]] bool is_af_xdp() const { return text_.starts_with("net_af_xdp"); }

  /// How many frames to let wait in the device.
  [[nodiscard]] std::uint16_t receive_ring() const;
  /// How many mbufs the driver keeps for that.
  [[nodiscard]] unsigned ring_of_mbufs() const { return is_af_packet() ? 0 : receive_ring(); }
  /// How many can wait there, since its options may ask for more.
  [[nodiscard]] std::size_t ring_frames() const;
  /// The data room that the driver wants in an mbuf.
  [[nodiscard]] Bytes mbuf_room() const { return mbuf_room_; }

 private:
  void check_interface(int family) const;
  void default_to(std::string_view key, Bytes value);

  std::string text_;
  Bytes mbuf_room_;
};

/// With just the devices filled in. Throws InputError if two have one name.
EalOptions eal_options_for(std::span<const DeviceSpec> specs);

}  // namespace sluice
