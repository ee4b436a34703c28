// LLDP (IEEE 802.1AB), with the TLVs of DCBX (IEEE 802.1Qaz, now 802.1Q annex D).
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/units.hpp"
#include "wire/format/priority.hpp"

namespace sluice {

inline constexpr std::uint16_t kEtherTypeLldp = 0x88CC;

struct PfcConfiguration {
  bool is_willing = false;            ///< to take its peer's in place of its own
  unsigned capability = kPriorities;  ///< how many classes can be lossless at once
  PriorityMask enabled = 0;

  bool operator==(const PfcConfiguration&) const = default;
};

/// Enhanced transmission selection: how traffic classes share a port.
struct EtsTables {
  static constexpr std::uint8_t kStrict = 0;
  static constexpr std::uint8_t kWeighted = 2;

  PerPriority<std::uint8_t> class_of_priority{};
  // By class.
  PerPriority<std::uint8_t> percent{};
  PerPriority<std::uint8_t> algorithm{};

  bool operator==(const EtsTables&) const = default;
};

/// The priority that some traffic should be sent in.
struct ApplicationPriority {
  enum class Selector : std::uint8_t { kEtherType = 1, kTcpPort, kUdpPort, kAnyPort, kDscp };

  Selector selector;
  std::uint16_t protocol;
  Priority priority;

  [[nodiscard]] bool is_roce() const {
    return (selector == Selector::kUdpPort || selector == Selector::kAnyPort) && protocol == kRocePort;
  }
  bool operator==(const ApplicationPriority&) const = default;
};

struct Dcbx {
  std::optional<PfcConfiguration> pfc{};
  std::optional<EtsTables> ets{};
  bool is_ets_willing = false;
  std::optional<EtsTables> recommended_ets{};  ///< what a willing peer takes
  std::vector<ApplicationPriority> applications{};
  bool has_cee = false;  ///< DCBX's older form, which is not read

  bool operator==(const Dcbx&) const = default;
};

/// What a neighbour says of itself. Its texts are safe to print: a byte that is not part of a printable UTF-8
/// letter is spelled \xNN, and so is a backslash.
struct Lldpdu {
  std::string chassis_id{};
  std::string port_id{};
  Time time_to_live{};  ///< 0 if it is leaving
  std::string port_description{};
  std::string system_name{};
  std::string system_description{};
  Dcbx dcbx{};

  /// Its system's name, or else its chassis.
  [[nodiscard]] const std::string& name() const { return system_name.empty() ? chassis_id : system_name; }
  [[nodiscard]] bool has_same_sender(const Lldpdu& other) const {
    return chassis_id == other.chassis_id && port_id == other.port_id;
  }
  bool operator==(const Lldpdu&) const = default;
};

/// What one of Sluice's ports says of itself. Texts that are too long are cut.
struct LldpIdentity {
  MacAddress mac{};  ///< the chassis, and the frame's source
  std::string port_id{};
  std::string port_description{};
  std::string system_name{};
  bool routes = false;
};

/// One for the nearest bridge, which does not pass it on. The frame must have an Ethernet header.
inline bool is_lldp(const std::uint8_t* frame) {
  const EthernetHeader& ethernet = ethernet_of(frame);
  return ethernet.type == kEtherTypeLldp && as_number(ethernet.destination) >> 4U == 0x0180C200000;
}

/// `tlvs` is what follows the EtherType. Nothing if it is malformed.
std::optional<Lldpdu> parse_lldp(std::span<const std::uint8_t> tlvs);

std::vector<std::uint8_t> lldp_frame(const LldpIdentity& identity, Time time_to_live, const Dcbx& dcbx);
/// It tells the neighbour to forget this port.
std::vector<std::uint8_t> lldp_shutdown_frame(const LldpIdentity& identity);

}  // namespace sluice
