#pragma once

#include <optional>

#include "core/units.hpp"
#include "wire/format/address.hpp"

namespace sluice {

/// Picks out one packet of each RoCE flow that enters or leaves by a port.
struct FaultRule {
  enum class Action { kDrop, kMark, kDelay, kCorrupt };

  Action action = Action::kDrop;
  std::int64_t packet = 1;      ///< from 1
  bool counts_control = false;  ///< ACKs and CNPs, in place of the rest
  std::optional<std::uint32_t> qp{};
  Time delay = 10us;
  PortId port = 0;
  bool at_ingress = true;
};

}  // namespace sluice
