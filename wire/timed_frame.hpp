#pragma once

#include <cstdint>
#include <vector>

#include "wire/frame.hpp"

namespace sluice {

using PortId = std::uint16_t;

/// An arrival or a departure. `at` is when the frame's last bit passes the port.
struct TimedFrame {
  Time at{};
  Frame frame{};
  PortId port = 0;
};

using Departures = std::vector<TimedFrame>;

}  // namespace sluice
