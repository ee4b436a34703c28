#include "switch/ecn.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/quantity.hpp"

namespace sluice {

void EcnSettings::declare(Settings& settings) {
  const kind::Size threshold{0, kTiB};
  settings.add("ecn.enabled", enabled, kind::Flag{},
               "Whether the switch marks. Frames without ECT are never marked.");
  settings.add_automatic(
      "ecn.kmin", kmin, threshold,
      "Queue length up to which nothing is marked. auto is 400KB for each 100Gbps of the port.");
  settings.add_automatic("ecn.kmax", kmax, threshold,
                         "Queue length above which everything is marked. auto is 1600KB for each 100Gbps.");
  settings.add("ecn.pmax", pmax, kind::kProbability,
               "The chance of a mark at kmax; it rises linearly from kmin.");
  settings.add("ecn.at", at, kind::Choice<MarkAt>{"dequeue", "enqueue"},
               "Mark by the bytes behind a frame as it leaves, or by those ahead of it as it joins.");
}

EcnProfile EcnSettings::profile_for(Rate rate) const {
  if (!enabled) return {std::numeric_limits<Bytes>::max(), std::numeric_limits<Bytes>::max(), 0};
  const EcnProfile profile{kmin.value_or(rate.bytes_in(32us)), kmax.value_or(rate.bytes_in(128us)), pmax};
  if (profile.kmin > profile.kmax) {
    throw SettingError(
        kmin ? "ecn.kmin" : "ecn.kmax",
        fmt::format("on a {} port kmin ({}) is above kmax ({}); set both, with kmin at most kmax",
                    format_rate(rate), format_size(profile.kmin), format_size(profile.kmax)));
  }
  return profile;
}

}  // namespace sluice
