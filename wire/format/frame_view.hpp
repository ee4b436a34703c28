#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/units.hpp"

namespace sluice {

inline constexpr Bytes kSmallestFrame = 60;  ///< without the FCS
inline constexpr Bytes kWireOverhead = 24;   ///< FCS 4, preamble 8, inter-frame gap 12

/// The share of a link that a frame of `size` bytes takes.
constexpr Bytes wire_bytes(Bytes size) { return std::max(size, kSmallestFrame) + kWireOverhead; }

/// A frame's bytes, without the mbuf that owns them.
struct FrameView {
  std::span<std::uint8_t> stored;  ///< all of it, or only its headers
  Bytes size;

  [[nodiscard]] std::uint8_t* data() const { return stored.data(); }
  [[nodiscard]] bool is_whole() const { return std::ssize(stored) == size; }
};

}  // namespace sluice
