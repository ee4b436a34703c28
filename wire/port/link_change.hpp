#pragma once

#include <optional>

#include "core/units.hpp"

namespace sluice {

/// What a link event does. Whatever is absent stays as it is.
struct LinkChange {
  std::optional<bool> up{};
  std::optional<Rate> rate{};
  std::optional<double> loss{};
  std::optional<bool> storm{};  ///< one begins or ends, in the NIC at its end
};

}  // namespace sluice
