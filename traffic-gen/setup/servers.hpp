#pragma once

#include "core/units.hpp"
#include "wire/format/address.hpp"

namespace sluice {

struct Servers {
  HostId gpus = 1;  ///< each so many hosts in a row are one server
  Rate rate = Rate::gbps(3600);
  Time delay = 1us;

  [[nodiscard]] bool joins(HostId one, HostId other) const { return gpus > 1 && one / gpus == other / gpus; }
};

}  // namespace sluice
