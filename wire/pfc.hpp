// Priority flow control frames (IEEE 802.1Qbb).
#pragma once

#include <optional>
#include <span>

#include "wire/address.hpp"
#include "wire/frame_pool.hpp"
#include "wire/priority.hpp"

namespace sluice {

inline constexpr Bytes kBytesPerQuantum = 64;  ///< 512 bit times
inline constexpr int kMostQuanta = 0xFFFF;

struct Pfc {
  PriorityMask enabled = 0;             ///< the priorities whose time counts
  PerPriority<std::uint16_t> quanta{};  ///< 0 resumes at once
};

inline Time pause_duration(int quanta, Rate rate) { return rate.time_for(quanta * kBytesPerQuantum); }

Frame build_pfc(FramePools& pools, const MacAddress& source, const Pfc& pfc);

/// An 802.3x PAUSE reads as a PFC frame for every priority. Nothing for any other frame.
std::optional<Pfc> parse_pfc(std::span<const std::uint8_t> frame);

}  // namespace sluice
