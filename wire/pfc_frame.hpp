#pragma once

#include "wire/format/pfc.hpp"
#include "wire/frame_pool.hpp"

namespace sluice {

inline Frame build_pfc(FramePools& pools, const MacAddress& source, const Pfc& pfc) {
  Frame frame = pools.allocate(kSmallestFrame, kSmallestFrame);
  write_pfc(frame.stored(), source, pfc);
  return frame;
}

}  // namespace sluice
