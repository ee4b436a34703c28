#pragma once

#include "wire/format/address.hpp"

namespace sluice {

/// What a frame from a real port carries through the fabric beside its bytes, as the internal header of a
/// chassis switch does.
struct FabricTag {
  HostId origin;    ///< the host on whose cable it came in
  bool is_flooded;  ///< it is following the flooding tree, and must keep to it
};

/// In place of a host, for a frame that a switch has made for another.
inline constexpr HostId kNoticeOrigin = kNoHost >> 1U;

}  // namespace sluice
