// The thresholds of RED marking.
#pragma once

#include <optional>

#include "core/random.hpp"
#include "core/settings.hpp"
#include "switch/policy/port_scale.hpp"

namespace sluice {

enum class MarkAt { kDequeue, kEnqueue };

struct EcnProfile {
  Bytes kmin;
  Bytes kmax;
  double pmax;

  bool operator==(const EcnProfile&) const = default;

  [[nodiscard]] bool marks(Bytes queue, RandomStream& draws) const {
    if (queue <= kmin) return false;
    return queue > kmax ||
           draws.chance(pmax * static_cast<double>(queue - kmin) / static_cast<double>(kmax - kmin));
  }
};

struct EcnSettings {
  bool enabled = true;
  std::optional<Bytes> kmin;
  std::optional<Bytes> kmax;
  std::optional<double> pmax;
  std::optional<Marking> profile;
  std::optional<Rate> for_rate;
  MarkAt at = MarkAt::kDequeue;

  void declare(Settings& settings);

  /// Throws SettingError if the thresholds are the wrong way round at this rate.
  [[nodiscard]] EcnProfile profile_for(Rate rate, const PortScale& scale, Priority priority) const;
};

}  // namespace sluice
