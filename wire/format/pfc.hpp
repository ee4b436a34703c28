// Priority flow control frames (IEEE 802.1Qbb).
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "wire/format/address.hpp"
#include "wire/format/frame_view.hpp"
#include "wire/format/priority.hpp"

namespace sluice {

inline constexpr Bytes kBytesPerQuantum = 64;  ///< 512 bit times
inline constexpr int kMostQuanta = 0xFFFF;

inline constexpr std::uint16_t kEtherTypeTunnelledPause = 0x88B5;
inline constexpr MacAddress kTunnelledPauseGroup{0x03, 0x53, 0x50, 0x00, 0x00, 0x01};

struct Pfc {
  PriorityMask enabled = 0;             ///< the priorities whose time counts
  PerPriority<std::uint16_t> quanta{};  ///< 0 resumes at once
};

inline Time pause_duration(int quanta, Rate rate) { return rate.time_for(quanta * kBytesPerQuantum); }

inline bool is_mac_control(std::span<const std::uint8_t> frame) {
  return frame.size() >= kEthernetSize && ethernet_of(frame.data()).type == kEtherTypeMacControl;
}

/// True of MAC control frames and tunnelled pauses, whose EtherTypes start alike, and of few others.
inline bool may_be_pause(const std::uint8_t* frame) {
  static_assert(kEtherTypeMacControl >> 8U == kEtherTypeTunnelledPause >> 8U);
  return frame[offsetof(EthernetHeader, type)] == kEtherTypeMacControl >> 8U;
}

/// All zeros after its Ethernet header.
void write_mac_control(std::span<std::uint8_t> frame, const MacAddress& source);
void write_pfc(std::span<std::uint8_t> frame, const MacAddress& source, const Pfc& pfc);

/// For NICs that will not pass MAC control frames: the same frame with an experimental EtherType and a local
/// group address. Both leave other frames alone.
void tunnel_pause(std::span<std::uint8_t> frame);

inline void untunnel_pause(std::span<std::uint8_t> frame) {
  if (frame.size() < kEthernetSize) return;
  auto& ethernet = header_at<EthernetHeader>(frame.data());
  if (ethernet.type == kEtherTypeTunnelledPause && ethernet.destination == kTunnelledPauseGroup)
    ethernet.type = kEtherTypeMacControl;
}

/// IEEE 802.3x's PAUSE, which stops a whole link.
void write_global_pause(std::span<std::uint8_t> frame, const MacAddress& source, std::uint16_t quanta);
bool is_global_pause(std::span<const std::uint8_t> frame);

/// An 802.3x PAUSE reads as a PFC frame for every priority. Nothing for any other frame.
std::optional<Pfc> parse_pfc(std::span<const std::uint8_t> frame);

}  // namespace sluice
